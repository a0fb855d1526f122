-- The leader's round: reap what dead workers held, and call consumers for work that has none.
-- ARGV: a prefix for new consumers' ids, then every queue. Returns JSON: consumers to send.

local LOST_MESSAGE = 3000

if call('EXISTS', 'bee:calm') == 0 then
  for _, id in ipairs(call('ZRANGE', 'bee:tickets', '-inf', exact(now), 'BYSCORE', 'LIMIT', 0, 500)) do
    local ticket = read_ticket(id)
    if ticket.item then call('XADD', 'bee:outbox', '*', 'stream', ticket.stream, 'lost', ticket.item) end
    close_ticket(ticket)
    free_lane(ticket, 'neutral', 0, 0)
  end
  for _, worker in ipairs(call('ZRANGE', 'bee:workers', '-inf', exact(now), 'BYSCORE')) do
    call('ZREM', 'bee:workers', worker)
    call('HDEL', 'bee:worker', worker)
  end
end
call('ZREMRANGEBYSCORE', 'bee:holds', '-inf', exact(now))
call('ZREMRANGEBYSCORE', 'bee:busy', '-inf', exact(now))
for i = 2, #ARGV do
  call('ZREMRANGEBYSCORE', 'bee:active:' .. ARGV[i], '-inf', exact(now))
  call('ZREMRANGEBYSCORE', 'bee:coming:' .. ARGV[i], '-inf', exact(now - LOST_MESSAGE))
  stirred[ARGV[i]] = true
end
return cjson.encode(summon(ARGV[1]))
