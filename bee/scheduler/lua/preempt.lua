-- Ultra's preemption. ARGV: the lease, then pairs of a job and 1 (renew) or 0 (end).

for i = 2, #ARGV, 2 do
  if ARGV[i + 1] == '1' then
    call('ZADD', 'bee:preempting', exact(now + ARGV[1]), ARGV[i])
    call('SET', 'bee:preempted_at', exact(now))
  else
    call('ZREM', 'bee:preempting', ARGV[i])
  end
end
