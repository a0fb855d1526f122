-- A lease records, for a limited time, what one request holds: an item, a lane, or both.

local function read_lease(id)
  local text = call('HGET', 'bee:lease', id)
  if not text then return nil end
  local stream, domain, item = string.match(text, '^(%S+) (%S+) (.*)$')
  return {id = id, stream = stream, domain = domain ~= '-' and domain, item = item ~= '' and item}
end

local function write_lease(id, stream, domain, item)
  call('HSET', 'bee:lease', id, stream .. ' ' .. (domain or '-') .. ' ' .. (item or ''))
end

local function is_suspect(item)
  return string.match(item, '^%d+ (%d+)') ~= '0'
end

local function suspect_key(lease_id)
  return 'bee:suspect:' .. string.match(lease_id, '^(.*)/')
end

local function free_lane(lease, signal, pause, latency)
  if not lease.domain then return end
  local domain, stream = domain_of(lease.domain), stream_of(lease.stream)
  vacate_lane(domain, signal, pause)
  if stream and latency > 0 then
    set_stream(stream, 'latency', stream.latency and 0.8 * stream.latency + 0.2 * latency or latency)
  end
  lease.domain = false
  unpark(domain)
  if stream and stream.place == 'timer' then place(stream) end
end

local function close_lease(lease)
  call('HDEL', 'bee:lease', lease.id)
  call('ZREM', 'bee:leases', lease.id)
  if not lease.item then return end
  if is_suspect(lease.item) then call('DEL', suspect_key(lease.id)) end
  local stream = stream_of(lease.stream)
  if stream then set_stream(stream, 'in_flight', math.max((stream.in_flight or 0) - 1, 0)) end
end
