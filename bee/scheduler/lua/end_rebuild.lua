-- Put a rebuilt epoch in force, unless another leader has, or Redis has been lost again.

local arg = named {name = 'string'}
if call('GET', 'bee:rebuild') ~= arg.name then return 0 end
call('RENAME', 'bee:rebuild', 'bee:epoch')
return 1
