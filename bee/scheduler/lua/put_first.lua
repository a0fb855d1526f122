-- Put an item at the head of a stream.

local arg = named {stream = 'string', item = 'string'}
local stream = stream_of(arg.stream)
if not stream or stream.state == 'closed' then return end
call('ZADD', 'bee:later:' .. stream.id, 0, arg.item)
call('SADD', 'bee:held:' .. stream.id, string.match(arg.item, '^%d+'))
place(stream)
