-- Who comes for a lane. Each lane that is about to be ready gets one waiter, and no more.

local HORIZON = 1500 -- longer waits stay in the frontier, not in a countdown
local LOOKAHEAD = 6
local SLACK = 2
local ANSWERS_WITHIN = 5000

-- Discovery, Ultra and slow sites have slots of their own, so that nothing can fill them first.
local function is_in_total(queue)
  return not is_ultra(queue) and not string.find(queue, '^discovery') and not string.find(queue, '^slow')
end

-- When a remainder passes to another tier, that tier waits for the slot to be given up.
local function fleet_room(queue)
  if not is_in_total(queue) then return math.huge end
  return quota_of('total') - call('ZCARD', 'bee:busy')
end

local function mark_tiers_dirty()
  local all = call('HGETALL', 'bee:quota')
  for i = 1, #all, 2 do
    local queue = all[i]
    if queue ~= 'total' and all[i + 1] ~= '0' and is_in_total(queue) then dirty[queue] = true end
  end
end

local function next_job_queue(queue)
  local org = first('bee:orgs:' .. queue)
  return org and job_queue_of((first('bee:ready:' .. queue .. ':' .. org)))
end

-- The last fifth of a slow queue is for sites that do answer. Without it, each slot that such a site
-- gives up for a cooldown goes to one that hangs, for a whole time-out.
local function has_a_slot(job_queue, own_consumers)
  if job_queue.queue == job_queue.home or job_queue.latency and cost_of(job_queue) < ANSWERS_WITHIN then
    return true
  end
  local quota = quota_of(job_queue.queue)
  return call('ZCARD', 'bee:active:' .. job_queue.queue) - own_consumers < quota - math.floor(quota / 5)
end

-- Nobody passes a job queue that waits for a slot, so that one cannot starve.
local function can_start_now(queue)
  if call('EXISTS', 'bee:orgs:' .. queue) == 0 then return false end
  return not string.find(queue, '^slow') or has_a_slot(next_job_queue(queue), 0)
end

-- The earliest time at which work can start and no consumer is due, or nil.
local function unawaited_time(queue)
  local booked = call('ZRANGE', 'bee:booked:' .. queue, 0, LOOKAHEAD, 'WITHSCORES')
  local count = 0
  local function is_unawaited(at)
    count = count + 1
    local due = tonumber(booked[2 * count])
    return not due or due > at + SLACK
  end
  if can_start_now(queue) and is_unawaited(now) then return now end
  -- Jobs that wait for the same lane have the same time, and count once.
  local after = '-inf'
  while count < LOOKAHEAD do
    local timer = call('ZRANGE', 'bee:timers:' .. queue, after, exact(now + HORIZON),
      'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')
    if #timer == 0 then return nil end
    local at = math.max(tonumber(timer[2]), now)
    if is_unawaited(at) then return at end
    after = '(' .. timer[2]
  end
end

-- Book a consumer's next turn if there is work for it and its queue has room.
-- Returns the countdown in milliseconds, or nil.
local function book(queue, consumer, was_busy)
  local room = quota_of(queue) - call('ZCARD', 'bee:active:' .. queue)
  if room <= 0 or fleet_room(queue) <= 0 or is_preempted(queue) then return nil end
  local at = was_busy and can_start_now(queue) and now or unawaited_time(queue)
  if not at then return nil end
  local booked = 'bee:booked:' .. queue
  if call('ZCARD', booked) >= room then
    -- Take the place of one that is due later; its message will find itself unwanted.
    local last = call('ZRANGE', booked, -1, -1, 'WITHSCORES')
    if tonumber(last[2]) <= at + GRACE then return nil end
    call('ZREM', booked, last[1])
  end
  call('ZADD', booked, exact(at), consumer)
  return at - now
end

-- New consumers for the dirty queues, as {queue, consumer, countdown}: the caller sends them.
local function spawn(prefix)
  local bookings = {}
  for queue in pairs(dirty) do
    local consumer = prefix .. '+' .. #bookings
    local countdown = book(queue, consumer)
    if countdown then bookings[#bookings + 1] = {queue, consumer, countdown} end
    dirty[queue] = nil
  end
  return bookings
end
