-- A ticket is a leased record of what one request holds: an item, a lane, or both.

local function read_ticket(id)
  local text = call('HGET', 'bee:ticket', id)
  if not text then return nil end
  local stream, domain, item = string.match(text, '^(%S+) (%S+) (.*)$')
  return {id = id, stream = stream, domain = domain ~= '-' and domain, item = item ~= '' and item}
end

local function write_ticket(id, stream, domain, item)
  call('HSET', 'bee:ticket', id, stream .. ' ' .. (domain or '-') .. ' ' .. (item or ''))
end

local function is_suspect(item)
  return string.match(item, '^%d+ (%d+)') ~= '0'
end

local function suspect_key(ticket_id)
  return 'bee:suspect:' .. string.match(ticket_id, '^(.*)/')
end

local function free_lane(ticket, signal, pause, latency)
  if not ticket.domain then return end
  local domain, stream = domain_of(ticket.domain), stream_of(ticket.stream)
  vacate_lane(domain, signal, pause)
  if stream and latency > 0 then
    set_stream(stream, 'latency', stream.latency and 0.8 * stream.latency + 0.2 * latency or latency)
  end
  ticket.domain = false
  unpark(domain)
  if stream and stream.place == 'timer' then place(stream) end
end

local function close_ticket(ticket)
  call('HDEL', 'bee:ticket', ticket.id)
  call('ZREM', 'bee:tickets', ticket.id)
  if not ticket.item then return end
  if is_suspect(ticket.item) then call('DEL', suspect_key(ticket.id)) end
  local stream = stream_of(ticket.stream)
  if stream then set_stream(stream, 'flying', math.max((stream.flying or 0) - 1, 0)) end
end
