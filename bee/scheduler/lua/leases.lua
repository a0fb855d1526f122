-- A lease records, for a limited time, what one request holds: an item, a lane, or both.

local function read_lease(id)
  local text = call('HGET', 'bee:lease', id)
  if not text then return nil end
  local job_queue, domain, item = string.match(text, '^(%S+) (%S+) (.*)$')
  return {id = id, job_queue = job_queue, domain = domain ~= '-' and domain, item = item ~= '' and item}
end

local function write_lease(id, job_queue, domain, item)
  call('HSET', 'bee:lease', id, job_queue .. ' ' .. (domain or '-') .. ' ' .. (item or ''))
end

local MAX_CRASHES = 3 -- as in bee.jobs.retry

local function is_suspect(item)
  return tonumber(string.match(item, '^%d+ (%d+)')) >= MAX_CRASHES - 1
end

local function suspect_key(lease_id)
  return 'bee:suspect:' .. string.match(lease_id, '^(.*)/')
end

local SLOW = 1000 -- bee.scheduler.queues.SLOW_SECONDS

local function sort_by_speed(job_queue)
  local is_slow = job_queue.queue ~= job_queue.home
  if is_slow and job_queue.cost < 0.8 * SLOW then
    change_queue(job_queue, job_queue.home)
  elseif not is_slow and job_queue.has_twin == 1 and job_queue.cost >= SLOW then
    change_queue(job_queue, 'slow.' .. job_queue.home)
  end
end

local function note_duration(job_queue, signal, duration)
  local function mean(old) return old and 0.8 * old + 0.2 * duration or duration end
  if signal == 'ok' then
    set(job_queue, 'cost', mean(job_queue.cost), 'latency', mean(job_queue.latency))
  else
    local count = signal == 'neutral' and 'failed_retries' or 'failed_pages'
    set(job_queue, 'cost', mean(job_queue.cost), 'failure_ms', mean(job_queue.failure_ms),
      count, (job_queue[count] or 0) + 1)
  end
  sort_by_speed(job_queue)
end

-- `feedback` is a bee.scheduler.feedback.Feedback.
local function free_lane(lease, feedback)
  if not lease.domain then return end
  local signal = feedback.signal
  local domain, job_queue = domain_of(lease.domain), job_queue_of(lease.job_queue)
  local has_answer = job_queue and job_queue.queue and signal ~= 'unused'
  if has_answer and job_queue.finds_pace == 1 and domain.name == job_queue.domain then
    follow_origin(job_queue, domain, feedback, why_unfilled)
  end
  vacate_lane(domain, signal ~= 'unused')
  if has_answer then
    note_answer(job_queue, domain, signal, feedback.pause)
    end_slice_if_spent(job_queue, domain)
    if feedback.latency > 0 then note_duration(job_queue, signal, feedback.latency) end
    if is_ultra(job_queue.queue) then set(job_queue, 'active_at', now) end
  end
  lease.domain = false
  unpark(domain)
  if job_queue and job_queue.place == 'timer' then place(job_queue) end
end

local function close_lease(lease)
  call('HDEL', 'bee:lease', lease.id)
  call('ZREM', 'bee:leases', lease.id)
  if not lease.item then return end
  if is_suspect(lease.item) then call('DEL', suspect_key(lease.id)) end
  local job_queue = job_queue_of(lease.job_queue)
  if not job_queue then return end
  set(job_queue, 'in_flight', math.max((job_queue.in_flight or 0) - 1, 0))
  -- It may be asking one at a time, and its lane was freed earlier.
  if job_queue.place == 'parked' and not lease.domain then place(job_queue) end
end
