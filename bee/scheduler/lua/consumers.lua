-- Who comes for a lane. A queue's next lane gets one waiter, who books the one for the lane after.

local HORIZON = 1500 -- longer waits stay in the frontier, not in a countdown
local OVERDUE = 250 -- a waiter this late may be lost, so the lane gets another
local SLACK, MOST_SLACK = 2, 20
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

-- When a consumer is next wanted, and the domain that it waits for then. Or nil.
-- For a quick site it comes a little late, and so finds several lanes due. The more jobs are resting,
-- the more that gains. On a slower site the turn outlasts the wait, and needs no further message.
local function wanted_time(queue)
  if can_start_now(queue) then return now end
  local timers = 'bee:timers:' .. queue
  local id, at = first(timers)
  if not id or at > now + HORIZON then return nil end
  local job_queue = job_queue_of(id)
  local slack = math.min(call('ZCARD', timers) - 1, job_queue.cooldown / 10, MOST_SLACK)
  return math.max(is_quick(job_queue, 1) and at + slack or at, now), job_queue.domain
end

local function is_awaited(queue, at)
  return call('ZCOUNT', 'bee:booked:' .. queue, exact(now - OVERDUE), exact(at + SLACK)) > 0
end

-- Book a consumer's next turn if there is work for it and its queue has room.
-- Returns a bee.scheduler.client.Booking with its countdown in milliseconds, or nil.
local function book(queue, consumer, was_busy)
  local room = quota_of(queue) - call('ZCARD', 'bee:active:' .. queue)
  if room <= 0 then return nil end
  local at, domain = wanted_time(queue)
  if not at or not (was_busy and at == now) and is_awaited(queue, at) then return nil end
  if fleet_room(queue) <= 0 or is_preempted(queue) then return nil end
  local booked = 'bee:booked:' .. queue
  if call('ZCARD', booked) >= room then
    -- Take the place of one that is due later; its message will find itself unwanted.
    local last = call('ZRANGE', booked, -1, -1, 'WITHSCORES')
    if tonumber(last[2]) <= at + GRACE then return nil end
    call('ZREM', booked, last[1])
  end
  call('ZADD', booked, exact(at), consumer)
  return {queue, consumer, at - now, domain}
end

-- New consumers for the dirty queues, added to `bookings`. The caller sends them.
local function spawn(prefix, bookings)
  bookings = bookings or {}
  for queue in pairs(dirty) do
    bookings[#bookings + 1] = book(queue, prefix .. '+' .. #bookings)
    dirty[queue] = nil
  end
  return bookings
end
