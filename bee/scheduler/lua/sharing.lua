-- Jobs that meet on a domain share its time by their tiers' weights.
--
-- Those of one pace share it request by request. Those of different paces take turns, because a
-- gentle job can start only once the others have let the load fall to its figures.

local SLICE = 500
local LONGEST_AWAITED_COOLDOWN = 30000 -- for a longer one, nobody is held up

local function weight_of(queue)
  return tonumber(call('HGET', 'bee:weights', queue)) or 1
end

-- One job queue from each other group that has items for the domain and is not preempted.
local function rivals_of(job_queue, domain)
  local rivals, own = {}, job_queue.pace .. ' ' .. job_queue.queue
  for field in pairs(domain) do
    local group = string.match(field, '^wanting:(.+)')
    if group and group ~= own then
      local id = call('SRANDMEMBER', 'bee:wanting:' .. domain.name .. ':' .. group)
      local rival = id and job_queue_of(id)
      if rival and not is_preempted(rival.queue) then rivals[#rivals + 1] = rival end
    end
  end
  return rivals
end

-- The paces that could use a time slice now. An organisation gains nothing by having several.
local function contenders(job_queue, domain, rivals)
  local able, groups = {job_queue}, {[job_queue.org .. job_queue.queue] = 1}
  for _, rival in ipairs(rivals) do
    local own_at, _, cooldown = own_time(rival, domain), figures(rival, domain)
    if own_at and own_at <= now and cooldown <= LONGEST_AWAITED_COOLDOWN then
      able[#able + 1] = rival
      groups[rival.org .. rival.queue] = (groups[rival.org .. rival.queue] or 0) + 1
    end
  end
  local paces, count = {}, 0
  for _, one in ipairs(able) do
    if not paces[one.pace] then paces[one.pace], count = {job_queue = one, weight = 0}, count + 1 end
    local pace = paces[one.pace]
    pace.weight = pace.weight + weight_of(one.queue) / groups[one.org .. one.queue]
  end
  return paces, count
end

local function store_turns_used(domain, paces)
  for field in pairs(domain) do
    if string.match(field, '^used:') and not paces[string.sub(field, 6)] then unset(domain, field) end
  end
  for name, pace in pairs(paces) do set(domain, 'used:' .. name, pace.used) end
end

-- Weighted fair queueing of time slices: the pace that would have used least by the end of its next time slice
-- gets it. Returns false while requests of the last time slice keep that pace out; their owner pays.
local function start_slice(domain, paces)
  local clock = domain.slice and domain['used:' .. domain.slice] or 0
  if domain.slice then
    local ended = (domain.in_flight or 0) > 0 and now or math.max(domain.slice_ends, end_of(domain, 0) or 0)
    clock = clock + (ended - domain.slice_began) / domain.slice_weight
  end
  local best
  for name, pace in pairs(paces) do
    local _, cooldown = figures(pace.job_queue, domain)
    pace.used = name ~= domain.slice and domain['used:' .. name] or clock
    pace.finish = pace.used + (cooldown + SLICE) / pace.weight
    if not best or pace.finish < best.finish then best = pace end
  end
  local lane_at = lane_time(best.job_queue, domain)
  if not lane_at then return false end
  store_turns_used(domain, paces)
  set(domain, 'slice', best.job_queue.pace, 'slice_weight', best.weight, 'slice_began', now,
    'slice_ends', math.max(lane_at, now) + SLICE)
  unpark(domain)
  return true
end

-- Until when the job queue must leave the domain to another pace, or nil.
local function slice_time(job_queue, domain, rivals)
  if (domain.slice_ends or 0) > now or #rivals == 0 and not domain.slice then return nil end
  local paces, count = contenders(job_queue, domain, rivals)
  if count == 1 then
    if domain.slice then
      store_turns_used(domain, {})
      unset(domain, 'slice')
    end
    return nil
  end
  if not start_slice(domain, paces) then return now + SLICE end
  return domain.slice ~= job_queue.pace and domain.slice_ends or nil
end

-- The owner's last cooldown is no part of its time slice, as the next pace may need less.
local function end_slice_if_spent(job_queue, domain)
  if domain.slice == job_queue.pace and domain.slice_ends > now
      and (lane_time(job_queue, domain) or 0) > domain.slice_ends then
    set(domain, 'slice_ends', now)
  end
end

-- Stride scheduling: each grant moves a queue's pass on by its time on the lane over its weight,
-- and the queue whose pass would be lowest goes next.
local function next_pass(job_queue, domain)
  local _, cooldown = figures(job_queue, domain)
  local step = (cooldown + cost_of(job_queue)) / weight_of(job_queue.queue)
  -- A queue that was away brings back no more than one step of credit.
  return math.max((domain['pass:' .. job_queue.queue] or 0) + step, domain.clock or 0)
end

-- Until when the job queue must leave a free lane to a rival of its pace that can use it now, or nil.
local function stride_time(job_queue, domain, rivals, lane_at)
  local idle = figures(job_queue, domain) - (domain.in_flight or 0)
  local free_at = math.max(lane_at, end_of(domain, idle - 1) or 0, domain.granted_at or 0)
  local until_ = math.min(math.max(free_at, end_of(domain, 0) or 0) + GRACE, free_at + 2 * GRACE)
  if until_ <= now then return nil end
  local pass = next_pass(job_queue, domain)
  for _, rival in ipairs(rivals) do
    if rival.pace == job_queue.pace and next_pass(rival, domain) < pass
        and call('ZCARD', 'bee:active:' .. rival.queue) < quota_of(rival.queue) then
      local at = start_time(rival)
      if at and at <= now then
        dirty[rival.queue] = true
        return until_
      end
    end
  end
end

local function yield_time(job_queue, domain, rivals, lane_at)
  return slice_time(job_queue, domain, rivals)
    or #rivals > 0 and stride_time(job_queue, domain, rivals, lane_at)
end

local function charge_lane_time(job_queue, domain)
  local pass = next_pass(job_queue, domain)
  set(domain, 'pass:' .. job_queue.queue, pass, 'clock', pass)
end
