-- Returns the name of the epoch that is being built, or nil if one is in force.

local arg = named {name = 'string'}
if call('EXISTS', 'bee:epoch') == 1 then return nil end
call('SET', 'bee:rebuild', arg.name, 'NX')
return call('GET', 'bee:rebuild')
