-- The leader's round: reap what dead workers held, and call consumers for work that has none.
-- ARGV: a prefix for new consumers' ids, the length of a lease, then every queue.
-- Returns JSON: consumers to send.

local LOST_MESSAGE = 3000

-- After an outage the leader may be back before any heartbeat, which starts the grace.
local was_silent = now - (tonumber(call('GET', 'bee:last_beat')) or now) > ARGV[2] / 2
if not was_silent and call('EXISTS', 'bee:reap_grace') == 0 then
  for _, id in ipairs(call('ZRANGE', 'bee:leases', '-inf', exact(now), 'BYSCORE', 'LIMIT', 0, 500)) do
    local lease = read_lease(id)
    if lease.item then call('XADD', 'bee:outbox', '*', 'job_queue', lease.job_queue, 'lost', lease.item) end
    close_lease(lease)
    free_lane(lease, {signal = 'neutral', pause = 0, latency = 0})
  end
  for _, worker in ipairs(call('ZRANGE', 'bee:workers', '-inf', exact(now), 'BYSCORE')) do
    call('ZREM', 'bee:workers', worker)
    call('HDEL', 'bee:worker', worker)
  end
end
call('ZREMRANGEBYSCORE', 'bee:preempting', '-inf', exact(now))
call('ZREMRANGEBYSCORE', 'bee:busy', '-inf', exact(now))
for i = 3, #ARGV do
  call('ZREMRANGEBYSCORE', 'bee:active:' .. ARGV[i], '-inf', exact(now))
  call('ZREMRANGEBYSCORE', 'bee:booked:' .. ARGV[i], '-inf', exact(now - LOST_MESSAGE))
  dirty[ARGV[i]] = true
end
return cjson.encode(spawn(ARGV[1]))
