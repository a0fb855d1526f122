-- Bring streams in line with what PostgreSQL says of their jobs. ARGV[1] is a JSON list of
-- orders from bee.frontier.streams. News older than what a stream knows is ignored, so a
-- slow leader cannot undo a pause.

local TOMBSTONE = 3600

local function open(stream, order)
  for _, field in ipairs({'queue', 'org', 'domain', 'lanes', 'rest', 'polite'}) do
    set_stream(stream, field, order[field])
  end
  call('PERSIST', stream.key)
  call('SADD', 'bee:streams', stream.id)
  local domain = domain_of(order.domain)
  if order.delay ~= cjson.null and not domain.delay then set_domain(domain, 'delay', order.delay) end
  if now + order.paused_for > (domain.paused_until or 0) + 1000 and order.paused_for > 0 then
    set_domain(domain, 'paused_until', now + order.paused_for)
  end
  if order.rest_first then
    -- When its last responses ended is lost, so assume that they all just did.
    for _ = 1, order.lanes do call('LPUSH', 'bee:ends:' .. domain.name, exact(now)) end
  end
  if order.claimable == 0 then
    set_stream(stream, 'drained', 1)
  elseif order.is_news or order.claimable > call('SCARD', 'bee:held:' .. stream.id) then
    set_stream(stream, 'drained', 0)
  end
end

for _, order in ipairs(cjson.decode(ARGV[1])) do
  local stream = stream_of(order.stream)
  if not stream then
    stream = {id = order.stream, key = 'bee:stream:' .. order.stream}
    streams[stream.id] = stream
  end
  if order.revision >= (stream.revision or 0) then
    set_stream(stream, 'revision', order.revision)
    set_stream(stream, 'state', order.state)
    if order.state == 'closed' then
      call('DEL', 'bee:buffer:' .. stream.id, 'bee:later:' .. stream.id, 'bee:held:' .. stream.id)
      call('SREM', 'bee:streams', stream.id)
      call('EXPIRE', stream.key, TOMBSTONE)
    else
      open(stream, order)
    end
    if order.state == 'paused' then set_stream(stream, 'blocked', 'paused') end
    if stream.queue then
      place(stream)
      ask_for_items(stream)
      keep_domain(domain_of(stream.domain))
    end
    if order.forget then call('DEL', stream.key) end
  end
end
