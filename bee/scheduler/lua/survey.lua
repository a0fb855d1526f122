-- Describe the job queues in ARGV. Returns JSON: a list of bee.scheduler.job_queue_state.StreamState.

local function blocker(job_queue, domain, health)
  if job_queue.state == 'paused' then return 'paused' end
  if is_preempted(job_queue.queue) then return 'preempted' end
  if (health.paused_until or 0) > now then return 'domain_delay' end
  local at = lane_time(job_queue, domain)
  if not at or (job_queue.in_flight or 0) > 0 and must_ask_one_at_a_time(job_queue, domain) then
    -- One lane in flight under a Crawl-delay is still the delay at work.
    return job_queue.polite == 1 and (domain.delay or 0) > 0 and 'domain_delay' or 'concurrency_limit'
  end
  -- A lane that has only just become free is about to be taken.
  at = math.max(at, health_time(job_queue, domain), start_time(job_queue) or 0)
  return at > now - GRACE and 'domain_delay' or 'worker_capacity'
end

local function is_shared(job_queue, domain)
  for field in pairs(domain) do
    local pace = string.match(field, '^wanting:(%S+)')
    if pace and pace ~= job_queue.pace then return true end
  end
  return false
end

local function seconds(ms)
  return ms and math.max(ms, 0) / 1000 or cjson.null
end

local states = {}
for _, id in ipairs(ARGV) do
  local job_queue = job_queue_of(id)
  if job_queue and job_queue.queue and job_queue.state ~= 'closed' then
    local domain = domain_of(job_queue.domain)
    local health, lanes, cooldown = health_of(domain, job_queue.org), slowed_figures(job_queue, domain)
    -- Items that only poll another host's lane do not tell when a request will start.
    local starts_at = (job_queue.stalled_until or 0) <= (job_queue.active_at or 0) and start_time(job_queue)
    states[#states + 1] = {
      job_queue = id,
      queue = job_queue.queue,
      domain = job_queue.domain,
      blocker = blocker(job_queue, domain, health),
      buffered = call('LLEN', 'bee:buffer:' .. id),
      continuing = call('ZCARD', 'bee:later:' .. id),
      in_flight = job_queue.in_flight or 0,
      is_requesting = (job_queue.in_flight or 0) > 0 and (domain.in_flight or 0) > 0,
      claimed = call('SCARD', 'bee:claimed:' .. id),
      drained = job_queue.drained == 1,
      lanes = lanes,
      cooldown = cooldown / 1000,
      pace = job_queue.finds_pace == 1 and describe_pace(job_queue, domain) or cjson.null,
      is_shared = is_shared(job_queue, domain),
      latency = seconds(job_queue.latency),
      failure_seconds = seconds(job_queue.failure_ms),
      failed_pages = job_queue.failed_pages or 0,
      failed_retries = job_queue.failed_retries or 0,
      starts_in = seconds(starts_at and starts_at - now),
      quiet_for = seconds(now - (job_queue.since or now)),
      idle_for = seconds(now - (job_queue.active_at or 0)),
      paused_for = seconds((health.paused_until or 0) - now),
      backing_off = (health.backoff or 0) > 0,
      failures = health.failures or 0,
      failing_since = health.failing_since or 0,
      down_for = seconds(is_down(health) and health.failed_at - health.down_since),
    }
  end
end
return cjson.encode(states)
