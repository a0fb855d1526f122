-- Each stream's place in its queue: ready, on a timer, parked behind requests in flight, or out.

local GRACE = 50 -- how long a free lane is kept for a consumer that is on its way
local OVERHEAD = 10 -- a consumer's own time for a request

local streams = {}
local dirty = {} -- queues that have changed, and which may need a consumer

local function stream_of(id)
  if not streams[id] then
    local stream, exists = read_hash('bee:stream:' .. id)
    if not exists then return nil end
    stream.id, streams[id] = id, stream
  end
  return streams[id]
end

-- For how long one of its requests is expected to hold a consumer.
local function cost_of(stream)
  return (stream.cost or 0) + OVERHEAD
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
    call('ZADD', ready, exact(stream.used or 0), stream.id)
    if stream.place ~= 'ready' then
      local used = call('HGET', 'bee:used:' .. queue, stream.org)
      call('ZADD', 'bee:orgs:' .. queue, used or 0, stream.org)
    end
  elseif place == 'timer' then
    call('ZADD', 'bee:timers:' .. queue, exact(at), stream.id)
  end
  set(stream, 'place', place)
  dirty[queue] = true
end

-- Have the stream looked at again when one of its domain's lanes changes hands.
local function park(stream)
  call('SADD', 'bee:parked:' .. stream.domain, stream.id)
end

-- One hung request moves a slow queue's clock by a whole time-out, so there it is fair to lag by some.
local SLOW_CREDIT = 360000

local function start_of(stream, used, clock)
  if used == 0 then return clock end
  return math.max(used, stream.queue == stream.home and clock or clock - SLOW_CREDIT)
end

-- Start-time fair queueing, among a queue's organisations and then among one's streams: whoever
-- has used the least consumer time goes next. The clocks keep one that was away from saving up.
local function charge_consumer_time(stream)
  local key, org, cost = 'bee:used:' .. stream.queue, stream.org, cost_of(stream)
  local known = call('HMGET', key, 'clock', org, 'clock:' .. org)
  local clock, org_clock = tonumber(known[1]) or 0, tonumber(known[3]) or 0
  local org_start = start_of(stream, tonumber(known[2]) or 0, clock)
  local start = start_of(stream, stream.used or 0, org_clock)
  call('HSET', key, 'clock', exact(math.max(clock, org_start)), org, exact(org_start + cost),
    'clock:' .. org, exact(math.max(org_clock, start)))
  call('ZADD', 'bee:orgs:' .. stream.queue, 'XX', exact(org_start + cost), org)
  return start + cost
end

local any_quarantined

local function is_quarantined(stream)
  if any_quarantined == nil then any_quarantined = call('EXISTS', 'bee:quarantine') == 1 end
  return any_quarantined and call('HEXISTS', 'bee:quarantine', string.match(stream.id, '^[^:]+')) == 1
end

-- When the stream next has an item to give, or nil.
local function item_time(stream)
  if stream.state ~= 'open' or is_quarantined(stream) then return nil end
  if call('EXISTS', 'bee:buffer:' .. stream.id) == 1 then return 0 end
  local _, due = first('bee:later:' .. stream.id)
  return due
end

-- When the stream could start if it had its domain to itself, or nil. Also whether it has items.
local function own_time(stream, domain)
  local item_at = item_time(stream)
  if not item_at then return nil, false end
  if (stream.in_flight or 0) > 0 and must_ask_one_at_a_time(stream, domain) then return nil, true end
  return math.max(item_at, stream.stalled_until or 0, health_time(stream, domain)), true
end

local function is_another_paces_turn(stream, domain)
  return (domain.turn_ends or 0) > now and domain.turn ~= stream.pace
end

local function start_time(stream)
  local domain = domain_of(stream.domain)
  local own_at, wanting = own_time(stream, domain)
  local lane_at = own_at and lane_time(stream, domain)
  local turn_at = is_another_paces_turn(stream, domain) and domain.turn_ends or 0
  return lane_at and math.max(own_at, lane_at, turn_at), wanting
end

local place

local function unpark(domain)
  local key = 'bee:parked:' .. domain.name
  local parked = call('SMEMBERS', key)
  if #parked > 0 then call('DEL', key) end
  for _, id in ipairs(parked) do
    local stream = stream_of(id)
    if stream then place(stream) end
  end
end

-- Streams of one pace and one queue are a group. A domain knows which groups have items for it.
local function set_wanting(stream, wanting)
  local domain, group = domain_of(stream.domain), stream.pace .. ' ' .. stream.queue
  local key = 'bee:wanting:' .. domain.name .. ':' .. group
  call(wanting and 'SADD' or 'SREM', key, stream.id)
  set(stream, 'wanting', wanting and 1 or 0)
  local is_left = wanting or call('EXISTS', key) == 1
  if is_left then set(domain, 'wanting:' .. group, 1) else unset(domain, 'wanting:' .. group) end
  -- A turn is not left to run out unused, nor does Ultra wait for one.
  local is_own_turn = domain.turn == stream.pace
  if (domain.turn_ends or 0) > now
      and (is_own_turn and not is_left or not is_own_turn and wanting and is_ultra(stream.queue)) then
    set(domain, 'turn_ends', now)
    unpark(domain)
  end
end

function place(stream)
  local at, wanting = start_time(stream)
  if wanting ~= (stream.wanting == 1) then
    set_wanting(stream, wanting)
    if wanting and stream.blocked ~= 'paused' then set(stream, 'since', now) end
    at = start_time(stream)
  end
  if not wanting then
    move(stream, 'out')
  elseif not at then
    set(stream, 'blocked', 'concurrency_limit')
    move(stream, 'parked')
    park(stream)
  elseif at > now then
    set(stream, 'blocked', 'domain_delay', 'ready_at', at)
    move(stream, 'timer', at)
    if is_another_paces_turn(stream, domain_of(stream.domain)) then park(stream) end
  else
    if stream.place ~= 'ready' and stream.place ~= 'timer' then set(stream, 'ready_at', now) end
    move(stream, 'ready')
  end
end

-- Before its queue or its pace changes, as its places are named after them.
local function withdraw(stream)
  call('SREM', 'bee:parked:' .. stream.domain, stream.id)
  move(stream, 'out')
  if stream.wanting == 1 then set_wanting(stream, false) end
end

local function change_queue(stream, queue)
  withdraw(stream)
  set(stream, 'queue', queue, 'used', 0)
  place(stream)
  wake_leader() -- That queue may have no quota yet.
end

local quotas = {}

local function quota_of(queue)
  quotas[queue] = quotas[queue] or tonumber(call('HGET', 'bee:quota', queue)) or 0
  return quotas[queue]
end

local function ask_for_items(stream)
  if stream.drained == 1 or stream.state ~= 'open' then return end
  local buffered = call('LLEN', 'bee:buffer:' .. stream.id)
  if buffered * 2 <= (stream.depth or 0) then
    call('SADD', 'bee:running_low', stream.id)
    if buffered == 0 and call('EXISTS', 'bee:later:' .. stream.id) == 0 then wake_leader() end
  end
end
