-- Take or renew the lead. Returns 1 if ARGV[1] has it.

local leader = call('GET', 'bee:keeper')
if leader and leader ~= ARGV[1] then return 0 end
call('SET', 'bee:keeper', ARGV[1], 'PX', ARGV[2])
return 1
