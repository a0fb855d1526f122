-- Jobs that meet on a domain share its time by their tiers' weights.
--
-- Those of one pace share it request by request. Those of different paces take turns, because a
-- gentle job can start only once the others have let the load fall to its figures.

local TURN = 500
local LONGEST_AWAITED_REST = 30000 -- for a longer one, nobody is held up

local function weight_of(queue)
  return tonumber(call('HGET', 'bee:weights', queue)) or 1
end

-- One stream from each other group that has items for the domain and is not preempted.
local function rivals_of(stream, domain)
  local rivals, own = {}, stream.pace .. ' ' .. stream.queue
  for field in pairs(domain) do
    local group = string.match(field, '^wanting:(.+)')
    if group and group ~= own then
      local id = call('SRANDMEMBER', 'bee:wanting:' .. domain.name .. ':' .. group)
      local rival = id and stream_of(id)
      if rival and not is_held_back(rival.queue) then rivals[#rivals + 1] = rival end
    end
  end
  return rivals
end

-- The paces that could use a turn now. An organisation gains nothing by having several.
local function contenders(stream, domain, rivals)
  local able, groups = {stream}, {[stream.org .. stream.queue] = 1}
  for _, rival in ipairs(rivals) do
    local own_at, _, rest = own_time(rival, domain), figures(rival, domain)
    if own_at and own_at <= now and rest <= LONGEST_AWAITED_REST then
      able[#able + 1] = rival
      groups[rival.org .. rival.queue] = (groups[rival.org .. rival.queue] or 0) + 1
    end
  end
  local paces, count = {}, 0
  for _, one in ipairs(able) do
    if not paces[one.pace] then paces[one.pace], count = {stream = one, weight = 0}, count + 1 end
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

-- Weighted fair queueing of turns: the pace that would have used least by the end of its next turn
-- gets it. Returns false while requests of the last turn keep that pace out; their owner pays.
local function start_turn(domain, paces)
  local clock = domain.turn and domain['used:' .. domain.turn] or 0
  if domain.turn then
    local ended = (domain.in_flight or 0) > 0 and now or math.max(domain.turn_ends, end_of(domain, 0) or 0)
    clock = clock + (ended - domain.turn_began) / domain.turn_weight
  end
  local best
  for name, pace in pairs(paces) do
    local _, rest = figures(pace.stream, domain)
    pace.used = name ~= domain.turn and domain['used:' .. name] or clock
    pace.finish = pace.used + (rest + TURN) / pace.weight
    if not best or pace.finish < best.finish then best = pace end
  end
  local lane_at = lane_time(best.stream, domain)
  if not lane_at then return false end
  store_turns_used(domain, paces)
  set(domain, 'turn', best.stream.pace, 'turn_weight', best.weight, 'turn_began', now,
    'turn_ends', math.max(lane_at, now) + TURN)
  unpark(domain)
  return true
end

-- Until when the stream must leave the domain to another pace, or nil.
local function turn_time(stream, domain, rivals)
  if (domain.turn_ends or 0) > now or #rivals == 0 and not domain.turn then return nil end
  local paces, count = contenders(stream, domain, rivals)
  if count == 1 then
    if domain.turn then
      store_turns_used(domain, {})
      unset(domain, 'turn')
    end
    return nil
  end
  if not start_turn(domain, paces) then return now + TURN end
  return domain.turn ~= stream.pace and domain.turn_ends or nil
end

-- The owner's last rest is no part of its turn, as the next pace may need less.
local function end_turn_if_spent(stream, domain)
  if domain.turn == stream.pace and domain.turn_ends > now
      and (lane_time(stream, domain) or 0) > domain.turn_ends then
    set(domain, 'turn_ends', now)
  end
end

-- Stride scheduling: each grant moves a queue's pass on by its time on the lane over its weight,
-- and the queue whose pass would be lowest goes next.
local function next_pass(stream, domain)
  local _, rest = figures(stream, domain)
  local step = (rest + cost_of(stream)) / weight_of(stream.queue)
  -- A queue that was away brings back no more than one step of credit.
  return math.max((domain['pass:' .. stream.queue] or 0) + step, domain.clock or 0)
end

-- Until when the stream must leave a free lane to a rival of its pace that can use it now, or nil.
local function stride_time(stream, domain, rivals, lane_at)
  local idle = figures(stream, domain) - (domain.in_flight or 0)
  local free_at = math.max(lane_at, end_of(domain, idle - 1) or 0, domain.granted_at or 0)
  local until_ = math.min(math.max(free_at, end_of(domain, 0) or 0) + GRACE, free_at + 2 * GRACE)
  if until_ <= now then return nil end
  local pass = next_pass(stream, domain)
  for _, rival in ipairs(rivals) do
    if rival.pace == stream.pace and next_pass(rival, domain) < pass
        and call('ZCARD', 'bee:active:' .. rival.queue) < quota_of(rival.queue) then
      local at = start_time(rival)
      if at and at <= now then
        dirty[rival.queue] = true
        return until_
      end
    end
  end
end

local function yield_time(stream, domain, rivals, lane_at)
  return turn_time(stream, domain, rivals)
    or #rivals > 0 and stride_time(stream, domain, rivals, lane_at)
end

local function charge_lane_time(stream, domain)
  local pass = next_pass(stream, domain)
  set(domain, 'pass:' .. stream.queue, pass, 'clock', pass)
end
