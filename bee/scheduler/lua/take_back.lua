-- End a job's time aside, unless more of its results have come. Returns 1 if it did.

local arg = named {job = 'string'}
if call('XLEN', 'bee:outbox:' .. arg.job) > 0 then return 0 end
call('DEL', 'bee:outbox:' .. arg.job)
call('HDEL', 'bee:quarantine', arg.job)
return 1
