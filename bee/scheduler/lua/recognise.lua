-- A Redis that restarted from a snapshot knows nothing of requests started since. End the
-- epoch, as a flush would have. Does nothing if another caller has replaced `dead` first.

local arg = named {dead = 'string', marker = 'string'}
if (call('GET', 'bee:server') or '') ~= arg.dead then return end
call('SET', 'bee:server', arg.marker)
if arg.dead ~= '' then
  call('DEL', 'bee:epoch', 'bee:rebuild', 'bee:workers', 'bee:worker', 'bee:leader')
end
