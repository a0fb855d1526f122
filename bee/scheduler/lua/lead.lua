-- Take or renew the lead. Returns 1 if the worker has it.

local arg = named {worker = 'string', lease_ms = 'number'}
local leader = call('GET', 'bee:leader')
if leader and leader ~= arg.worker then return 0 end
call('SET', 'bee:leader', arg.worker, 'PX', arg.lease_ms)
return 1
