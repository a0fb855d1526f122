-- Renew a worker's leases. ARGV[1] is JSON: worker, info, lease_ms, leases, consumers.
-- Returns 1 if the worker was already known.

local RESTORED_LEASE = 3000 -- short, as the request may have ended since the list was made

local beat = cjson.decode(ARGV[1])
local lease_end = exact(now + beat.lease_ms)

-- If nobody could reach Redis for a while, lapsed leases say nothing about who is alive.
local last_beat = tonumber(call('SET', 'bee:last_beat', exact(now), 'GET'))
if last_beat and now - last_beat > beat.lease_ms / 2 then
  call('SET', 'bee:reap_grace', 1, 'PX', math.ceil(beat.lease_ms / 2))
end

local epoch = call('GET', 'bee:epoch')
for _, held in ipairs(beat.leases) do
  local id, job_queue, domain, granted_in = unpack(held)
  if call('HEXISTS', 'bee:lease', id) == 1 then
    call('ZADD', 'bee:leases', lease_end, id)
  elseif granted_in ~= epoch and domain ~= cjson.null then
    -- Redis lost this lane while its request was in flight.
    occupy_lane(domain_of(domain))
    write_lease(id, job_queue, domain)
    call('ZADD', 'bee:leases', exact(now + RESTORED_LEASE), id)
  end
end
for _, consumer in ipairs(beat.consumers) do
  call('ZADD', 'bee:active:' .. consumer[1], 'XX', lease_end, consumer[2])
  call('ZADD', 'bee:busy', 'XX', lease_end, consumer[2])
end
call('HSET', 'bee:worker', beat.worker, beat.info)
return 1 - call('ZADD', 'bee:workers', lease_end, beat.worker)
