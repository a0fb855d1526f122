-- Each job queue's place in its queue: ready, on a timer, parked behind requests in flight, or out.

local GRACE = 50 -- how long a free lane is kept for a consumer that is on its way
local OVERHEAD = 10 -- a consumer's own time for a request
local FEW_JOBS = 3

local job_queues = {}
local dirty = {} -- queues that have changed, and which may need a consumer

local function job_queue_of(id)
  if not job_queues[id] then
    local job_queue, exists = read_hash('bee:job_queue:' .. id)
    if not exists then return nil end
    job_queue.id, job_queues[id] = id, job_queue
  end
  return job_queues[id]
end

-- For how long one of its requests is expected to hold a consumer.
local function cost_of(job_queue)
  return (job_queue.cost or 0) + OVERHEAD
end

local function move(job_queue, place, at)
  local queue = job_queue.queue
  local ready = 'bee:ready:' .. queue .. ':' .. job_queue.org
  if job_queue.place == 'ready' and place ~= 'ready' then
    call('ZREM', ready, job_queue.id)
    if call('EXISTS', ready) == 0 then call('ZREM', 'bee:orgs:' .. queue, job_queue.org) end
  elseif job_queue.place == 'timer' and place ~= 'timer' then
    call('ZREM', 'bee:timers:' .. queue, job_queue.id)
  end
  if place == 'ready' then
    call('ZADD', ready, exact(job_queue.used or 0), job_queue.id)
    if job_queue.place ~= 'ready' then
      local used = call('HGET', 'bee:used:' .. queue, job_queue.org)
      call('ZADD', 'bee:orgs:' .. queue, used or 0, job_queue.org)
    end
  elseif place == 'timer' then
    call('ZADD', 'bee:timers:' .. queue, exact(at), job_queue.id)
  end
  set(job_queue, 'place', place)
  dirty[queue] = true
end

-- Have the job queue looked at again when one of its domain's lanes changes hands.
local function park(job_queue)
  call('SADD', 'bee:parked:' .. job_queue.domain, job_queue.id)
end

-- One hung request moves a slow queue's clock by a whole time-out, so there it is fair to lag by some.
local SLOW_CREDIT = 360000

local function start_of(job_queue, used, clock)
  if used == 0 then return clock end
  return math.max(used, job_queue.queue == job_queue.home and clock or clock - SLOW_CREDIT)
end

-- Start-time fair queueing, among a queue's organisations and then among one's job queues: whoever
-- has used the least consumer time goes next. The clocks keep one that was away from saving up.
local function charge_consumer_time(job_queue)
  local key, org, cost = 'bee:used:' .. job_queue.queue, job_queue.org, cost_of(job_queue)
  local known = call('HMGET', key, 'clock', org, 'clock:' .. org)
  local clock, org_clock = tonumber(known[1]) or 0, tonumber(known[3]) or 0
  local org_start = start_of(job_queue, tonumber(known[2]) or 0, clock)
  local start = start_of(job_queue, job_queue.used or 0, org_clock)
  call('HSET', key, 'clock', exact(math.max(clock, org_start)), org, exact(org_start + cost),
    'clock:' .. org, exact(math.max(org_clock, start)))
  call('ZADD', 'bee:orgs:' .. job_queue.queue, 'XX', exact(org_start + cost), org)
  return start + cost
end

local any_quarantined

local function is_quarantined(job_queue)
  if any_quarantined == nil then any_quarantined = call('EXISTS', 'bee:quarantine') == 1 end
  return any_quarantined and call('HEXISTS', 'bee:quarantine', string.match(job_queue.id, '^[^:]+')) == 1
end

-- When the job queue next has an item to give, or nil.
local function item_time(job_queue)
  if job_queue.state ~= 'open' or is_quarantined(job_queue) then return nil end
  if call('EXISTS', 'bee:buffer:' .. job_queue.id) == 1 then return 0 end
  local _, due = first('bee:later:' .. job_queue.id)
  return due
end

-- When the job queue could start if it had its domain to itself, or nil. Also whether it has items.
local function own_time(job_queue, domain)
  local item_at = item_time(job_queue)
  if not item_at then return nil, false end
  if (job_queue.in_flight or 0) > 0 and must_ask_one_at_a_time(job_queue, domain) then return nil, true end
  return math.max(item_at, job_queue.stalled_until or 0, health_time(job_queue, domain)), true
end

local function is_another_paces_slice(job_queue, domain)
  return (domain.slice_ends or 0) > now and domain.slice ~= job_queue.pace
end

local function start_time(job_queue)
  local domain = domain_of(job_queue.domain)
  local own_at, wanting = own_time(job_queue, domain)
  local lane_at = own_at and lane_time(job_queue, domain)
  local slice_at = is_another_paces_slice(job_queue, domain) and domain.slice_ends or 0
  return lane_at and math.max(own_at, lane_at, slice_at), wanting
end

local place

local function unpark(domain)
  local key = 'bee:parked:' .. domain.name
  local parked = call('SMEMBERS', key)
  if #parked > 0 then call('DEL', key) end
  for _, id in ipairs(parked) do
    local job_queue = job_queue_of(id)
    if job_queue then place(job_queue) end
  end
end

-- Job queues of one pace and one queue are a group. A domain knows which groups have items for it.
local function set_wanting(job_queue, wanting)
  local domain, group = domain_of(job_queue.domain), job_queue.pace .. ' ' .. job_queue.queue
  local key = 'bee:wanting:' .. domain.name .. ':' .. group
  call(wanting and 'SADD' or 'SREM', key, job_queue.id)
  set(job_queue, 'wanting', wanting and 1 or 0)
  local is_left = wanting or call('EXISTS', key) == 1
  if is_left then set(domain, 'wanting:' .. group, 1) else unset(domain, 'wanting:' .. group) end
  -- A time slice is not left to run out unused, nor does Ultra wait for one.
  local is_own_slice = domain.slice == job_queue.pace
  if (domain.slice_ends or 0) > now
      and (is_own_slice and not is_left or not is_own_slice and wanting and is_ultra(job_queue.queue)) then
    set(domain, 'slice_ends', now)
    unpark(domain)
  end
end

-- Whether so many requests in a row take a tenth of a cooldown at most.
local function is_quick(job_queue, requests)
  return requests * (job_queue.cost or math.huge) * 10 <= job_queue.cooldown
end

-- A long job on a quick site waits for the last of its lanes, which costs it a tenth at most. They
-- then fall due together, and one message serves them all. Among many jobs a message finds enough
-- lanes without that, and beside another job on the domain a lane that is left free is lost.
local function in_step(job_queue, at)
  local domain, own = domain_of(job_queue.domain), job_queue.pace .. ' ' .. job_queue.queue
  if job_queue.drained == 1 or not is_quick(job_queue, job_queue.lanes) then return at end
  if call('ZCARD', 'bee:timers:' .. job_queue.queue) > FEW_JOBS then return at end
  for field in pairs(domain) do
    if string.find(field, '^wanting:') and field ~= 'wanting:' .. own then return at end
  end
  if call('SCARD', 'bee:wanting:' .. domain.name .. ':' .. own) > 1 then return at end
  return math.max(at, (end_of(domain, 0) or 0) + job_queue.cooldown)
end

function place(job_queue)
  local at, wanting = start_time(job_queue)
  if wanting ~= (job_queue.wanting == 1) then
    set_wanting(job_queue, wanting)
    if wanting and job_queue.blocked ~= 'paused' then set(job_queue, 'since', now) end
    at = start_time(job_queue)
  end
  if not wanting then
    move(job_queue, 'out')
  elseif not at then
    set(job_queue, 'blocked', 'concurrency_limit')
    move(job_queue, 'parked')
    park(job_queue)
  elseif at > now then
    set(job_queue, 'blocked', 'domain_delay', 'ready_at', at)
    move(job_queue, 'timer', in_step(job_queue, at))
    if is_another_paces_slice(job_queue, domain_of(job_queue.domain)) then park(job_queue) end
  else
    if job_queue.place ~= 'ready' and job_queue.place ~= 'timer' then set(job_queue, 'ready_at', now) end
    move(job_queue, 'ready')
  end
end

-- Before its queue or its pace changes, as its places are named after them.
local function withdraw(job_queue)
  call('SREM', 'bee:parked:' .. job_queue.domain, job_queue.id)
  move(job_queue, 'out')
  if job_queue.wanting == 1 then set_wanting(job_queue, false) end
end

local function change_queue(job_queue, queue)
  withdraw(job_queue)
  set(job_queue, 'queue', queue, 'used', 0)
  place(job_queue)
  wake_leader() -- That queue may have no quota yet.
end

local quotas = {}

local function quota_of(queue)
  quotas[queue] = quotas[queue] or tonumber(call('HGET', 'bee:quota', queue)) or 0
  return quotas[queue]
end

local function ask_for_items(job_queue)
  if job_queue.drained == 1 or job_queue.state ~= 'open' then return end
  local buffered = call('LLEN', 'bee:buffer:' .. job_queue.id)
  if buffered * 2 <= (job_queue.depth or 0) then
    call('SADD', 'bee:running_low', job_queue.id)
    local left = buffered + call('ZCARD', 'bee:later:' .. job_queue.id)
    if left * 4 <= (job_queue.depth or 0) then wake_leader() end
  end
end
