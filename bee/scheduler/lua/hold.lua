-- Ultra's hold on the fleet. ARGV: the lease, then pairs of a job and 1 (hold) or 0 (let go).

for i = 2, #ARGV, 2 do
  if ARGV[i + 1] == '1' then
    call('ZADD', 'bee:holds', exact(now + ARGV[1]), ARGV[i])
    call('SET', 'bee:held_at', exact(now))
  else
    call('ZREM', 'bee:holds', ARGV[i])
  end
end
