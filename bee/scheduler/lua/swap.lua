-- Set a key if it still has the value that the caller read. Returns 1 if so.

local arg = named {key = 'string', old = 'string', new = 'string', seconds = 'string'}
if (call('GET', arg.key) or '') ~= arg.old then return 0 end
call('SET', arg.key, arg.new, 'EX', arg.seconds)
return 1
