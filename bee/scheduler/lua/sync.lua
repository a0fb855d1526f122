-- Bring streams in line with what PostgreSQL says of their jobs. ARGV[1] is a JSON list of
-- orders from bee.scheduler.streams. News older than what a stream knows is ignored, so a
-- slow leader cannot undo a pause. ARGV[2] may name a rebuild: once that is over, nothing is done.

local TOMBSTONE = 3600 * 1000
local COPIED = {'home', 'has_twin', 'org', 'domain', 'pace', 'lanes', 'rest', 'polite', 'finds_pace'}

if ARGV[2] and call('GET', 'bee:rebuild') ~= ARGV[2] then return end

local function open(stream, order)
  if stream.queue and (stream.home ~= order.home or stream.pace ~= order.pace) then
    withdraw(stream)
    set(stream, 'queue', order.home, 'used', 0)
  end
  for _, field in ipairs(COPIED) do
    set(stream, field, order[field])
  end
  if not stream.queue then set(stream, 'queue', order.home) end
  if stream.revision ~= order.revision then set(stream, 'active_at', now) end
  call('PERSIST', stream.key)
  call('SADD', 'bee:streams', stream.id)
  local domain = domain_of(order.domain)
  if order.delay ~= cjson.null and not domain.delay then set(domain, 'delay', order.delay) end
  local health = health_of(domain, order.org)
  if order.paused_for > 0 and now + order.paused_for > (health.paused_until or 0) + 1000 then
    pause(domain, health, now + order.paused_for)
  end
  if order.rest_first then
    -- When its last responses ended is lost, so assume that they all just did.
    for _ = 1, order.lanes do call('LPUSH', 'bee:ends:' .. domain.name, exact(now)) end
  end
  if order.claimable == 0 then
    set(stream, 'drained', 1)
  elseif order.is_news or order.claimable > call('SCARD', 'bee:held:' .. stream.id) then
    set(stream, 'drained', 0)
  end
end

for _, order in ipairs(cjson.decode(ARGV[1])) do
  local stream = stream_of(order.stream)
  if not stream then
    stream = {id = order.stream, key = 'bee:stream:' .. order.stream}
    streams[stream.id] = stream
  end
  if order.revision >= (stream.revision or 0) then
    set(stream, 'state', order.state)
    if order.state == 'closed' then
      call('DEL', 'bee:buffer:' .. stream.id, 'bee:later:' .. stream.id, 'bee:held:' .. stream.id)
      call('SREM', 'bee:streams', stream.id)
      expire(stream, TOMBSTONE)
    else
      open(stream, order)
    end
    set(stream, 'revision', order.revision)
    if order.state == 'paused' then set(stream, 'blocked', 'paused') end
    if stream.queue then
      place(stream)
      ask_for_items(stream)
      keep_domain(domain_of(stream.domain))
    end
    if order.forget then expire(stream, 0) end
  end
end
