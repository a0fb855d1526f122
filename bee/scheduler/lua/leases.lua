-- A lease records, for a limited time, what one request holds: an item, a lane, or both.

local function read_lease(id)
  local text = call('HGET', 'bee:lease', id)
  if not text then return nil end
  local stream, domain, item = string.match(text, '^(%S+) (%S+) (.*)$')
  return {id = id, stream = stream, domain = domain ~= '-' and domain, item = item ~= '' and item}
end

local function write_lease(id, stream, domain, item)
  call('HSET', 'bee:lease', id, stream .. ' ' .. (domain or '-') .. ' ' .. (item or ''))
end

local MAX_CRASHES = 3 -- as in bee.jobs.retry

local function is_suspect(item)
  return tonumber(string.match(item, '^%d+ (%d+)')) >= MAX_CRASHES - 1
end

local function suspect_key(lease_id)
  return 'bee:suspect:' .. string.match(lease_id, '^(.*)/')
end

local SLOW = 1000 -- bee.scheduler.queues.SLOW_SECONDS

local function sort_by_speed(stream)
  local is_slow = stream.queue ~= stream.home
  if is_slow and stream.cost < 0.8 * SLOW then
    change_queue(stream, stream.home)
  elseif not is_slow and stream.has_twin == 1 and stream.cost >= SLOW then
    change_queue(stream, 'slow.' .. stream.home)
  end
end

local function note_duration(stream, signal, duration)
  local function mean(old) return old and 0.8 * old + 0.2 * duration or duration end
  if signal == 'ok' then
    set(stream, 'cost', mean(stream.cost), 'latency', mean(stream.latency))
  else
    local count = signal == 'neutral' and 'failed_retries' or 'failed_pages'
    set(stream, 'cost', mean(stream.cost), 'failure_ms', mean(stream.failure_ms),
      count, (stream[count] or 0) + 1)
  end
  sort_by_speed(stream)
end

-- `feedback` is a bee.scheduler.feedback.Feedback.
local function free_lane(lease, feedback)
  if not lease.domain then return end
  local signal = feedback.signal
  local domain, stream = domain_of(lease.domain), stream_of(lease.stream)
  local has_answer = stream and stream.queue and signal ~= 'unused'
  if has_answer and stream.finds_pace == 1 and domain.name == stream.domain then
    follow_origin(stream, domain, feedback, why_unfilled)
  end
  vacate_lane(domain, signal ~= 'unused')
  if has_answer then
    note_answer(stream, domain, signal, feedback.pause)
    end_turn_if_spent(stream, domain)
    if feedback.latency > 0 then note_duration(stream, signal, feedback.latency) end
    if is_ultra(stream.queue) then set(stream, 'active_at', now) end
  end
  lease.domain = false
  unpark(domain)
  if stream and stream.place == 'timer' then place(stream) end
end

local function close_lease(lease)
  call('HDEL', 'bee:lease', lease.id)
  call('ZREM', 'bee:leases', lease.id)
  if not lease.item then return end
  if is_suspect(lease.item) then call('DEL', suspect_key(lease.id)) end
  local stream = stream_of(lease.stream)
  if not stream then return end
  set(stream, 'in_flight', math.max((stream.in_flight or 0) - 1, 0))
  -- It may be asking one at a time, and its lane was freed earlier.
  if stream.place == 'parked' and not lease.domain then place(stream) end
end
