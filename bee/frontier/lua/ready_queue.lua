-- Each stream's place in its queue: ready, on a timer, parked behind requests in flight, or out.

local GRACE = 50 -- how long a contested lane is kept for the tier whose turn it is
local TEXT_FIELDS = {queue = 1, org = 1, domain = 1, state = 1, place = 1, blocked = 1}

local streams = {}
local dirty = {} -- queues that have changed, and which may need a consumer

local function stream_of(id)
  if not streams[id] then
    local stream = {id = id, key = 'bee:stream:' .. id}
    local fields = call('HGETALL', stream.key)
    if #fields == 0 then return nil end
    for i = 1, #fields, 2 do
      local name, value = fields[i], fields[i + 1]
      stream[name] = TEXT_FIELDS[name] and value or tonumber(value)
    end
    streams[id] = stream
  end
  return streams[id]
end

local function set_stream(stream, field, value)
  if stream[field] ~= value then
    stream[field] = value
    call('HSET', stream.key, field, TEXT_FIELDS[field] and value or exact(value))
  end
end

local function move(stream, place, at)
  local queue = stream.queue
  local ready = 'bee:ready:' .. queue .. ':' .. stream.org
  if stream.place == 'ready' and place ~= 'ready' then
    call('ZREM', ready, stream.id)
    if call('EXISTS', ready) == 0 then call('ZREM', 'bee:orgs:' .. queue, stream.org) end
  elseif stream.place == 'timer' and place ~= 'timer' then
    call('ZREM', 'bee:timers:' .. queue, stream.id)
  end
  if place == 'ready' then
    call('ZADD', ready, exact(stream.turn or 0), stream.id)
    local turn = call('HGET', 'bee:turns', queue .. ':' .. stream.org)
    call('ZADD', 'bee:orgs:' .. queue, turn or 0, stream.org)
  elseif place == 'timer' then
    call('ZADD', 'bee:timers:' .. queue, exact(at), stream.id)
  elseif place == 'parked' then
    call('SADD', 'bee:parked:' .. stream.domain, stream.id)
  end
  set_stream(stream, 'place', place)
  dirty[queue] = true
end

-- When the stream next has an item to give, or nil.
local function item_time(stream)
  if stream.state ~= 'open' then return nil end
  if call('EXISTS', 'bee:buffer:' .. stream.id) == 1 then return 0 end
  local _, due = first('bee:later:' .. stream.id)
  return due
end

local function start_time(stream)
  local item_at = item_time(stream)
  local lane_at = item_at and lane_time(stream, domain_of(stream.domain))
  return lane_at and math.max(item_at, lane_at, stream.stalled_until or 0), item_at ~= nil
end

local function place(stream)
  local at, wanting = start_time(stream)
  if wanting ~= (stream.wanting == 1) then
    local key = 'bee:wanting:' .. stream.domain .. ':' .. stream.queue
    call(wanting and 'SADD' or 'SREM', key, stream.id)
    set_domain(domain_of(stream.domain), 'wanting:' .. stream.queue, call('SCARD', key))
    set_stream(stream, 'wanting', wanting and 1 or 0)
    if wanting and stream.blocked ~= 'paused' then set_stream(stream, 'since', now) end
  end
  if not wanting then
    move(stream, 'out')
  elseif not at then
    set_stream(stream, 'blocked', 'concurrency_limit')
    move(stream, 'parked')
  elseif at > now then
    set_stream(stream, 'blocked', 'domain_delay')
    set_stream(stream, 'ready_at', at)
    move(stream, 'timer', at)
  else
    if stream.place ~= 'ready' and stream.place ~= 'timer' then
      set_stream(stream, 'ready_at', now)
    end
    move(stream, 'ready')
  end
end

local function unpark(domain)
  local key = 'bee:parked:' .. domain.name
  local parked = call('SMEMBERS', key)
  if #parked > 0 then call('DEL', key) end
  for _, id in ipairs(parked) do
    local stream = stream_of(id)
    if stream then place(stream) end
  end
end

local function quota_of(queue)
  return tonumber(call('HGET', 'bee:quota', queue)) or 0
end

-- Queues that meet on a domain share it by weight (stride scheduling): each grant moves a
-- queue's pass on by 1/weight, and the queue whose pass would be lowest goes next.
local function next_pass(domain, queue)
  local weight = tonumber(call('HGET', 'bee:weights', queue)) or 1
  local step = 1000 / weight
  -- A queue that was away brings back no more than one step of credit.
  return math.max((domain['pass:' .. queue] or 0) + step, domain.clock or 0)
end

local function rivals_of(stream, domain)
  local rivals = {}
  for field, count in pairs(domain) do
    local queue = string.match(field, '^wanting:(.+)')
    if queue and queue ~= stream.queue and count > 0 then rivals[#rivals + 1] = queue end
  end
  return rivals
end

-- Until when the stream must leave a free lane to a rival that can use it now, or nil.
local function yield_time(stream, domain, rivals, lane_at)
  local until_ = math.max(lane_at, domain.granted_at or 0,
    tonumber(call('LINDEX', 'bee:ends:' .. domain.name, 0)) or 0) + GRACE
  until_ = math.min(until_, math.max(lane_at, domain.granted_at or 0) + 2 * GRACE)
  if until_ <= now then return nil end
  local pass = next_pass(domain, stream.queue)
  for _, queue in ipairs(rivals) do
    if next_pass(domain, queue) < pass and not is_held_back(queue)
        and call('ZCARD', 'bee:active:' .. queue) < quota_of(queue) then
      local id = call('SRANDMEMBER', 'bee:wanting:' .. domain.name .. ':' .. queue)
      local rival = id and stream_of(id)
      local at = rival and start_time(rival)
      if at and at <= now then
        dirty[queue] = true
        return until_
      end
    end
  end
end

local function charge_pass(stream, domain)
  local pass = next_pass(domain, stream.queue)
  set_domain(domain, 'pass:' .. stream.queue, pass)
  set_domain(domain, 'clock', pass)
end

local function ask_for_items(stream)
  if stream.drained == 1 or stream.state ~= 'open' then return end
  local buffered = call('LLEN', 'bee:buffer:' .. stream.id)
  if buffered * 2 <= (stream.depth or 0) then
    call('SADD', 'bee:running_low', stream.id)
    if buffered == 0 and call('EXISTS', 'bee:later:' .. stream.id) == 0 then wake_leader() end
  end
end
