-- Describe the streams in ARGV. Returns JSON: a list of bee.scheduler.stream_state.StreamState.

local function blocker(stream, domain, health)
  if stream.state == 'paused' then return 'paused' end
  if is_held_back(stream.queue) then return 'preempted' end
  if (health.paused_until or 0) > now then return 'domain_delay' end
  local at = lane_time(stream, domain)
  if not at or (stream.in_flight or 0) > 0 and must_ask_one_at_a_time(stream, domain) then
    -- One lane in flight under a Crawl-delay is still the delay at work.
    return stream.polite == 1 and (domain.delay or 0) > 0 and 'domain_delay' or 'concurrency_limit'
  end
  -- A lane that has only just become free is about to be taken.
  at = math.max(at, health_time(stream, domain), start_time(stream) or 0)
  return at > now - GRACE and 'domain_delay' or 'worker_capacity'
end

local function is_shared(stream, domain)
  for field in pairs(domain) do
    local pace = string.match(field, '^wanting:(%S+)')
    if pace and pace ~= stream.pace then return true end
  end
  return false
end

local function seconds(ms)
  return ms and math.max(ms, 0) / 1000 or cjson.null
end

local states = {}
for _, id in ipairs(ARGV) do
  local stream = stream_of(id)
  if stream and stream.queue and stream.state ~= 'closed' then
    local domain = domain_of(stream.domain)
    local health, lanes, rest = health_of(domain, stream.org), slowed_figures(stream, domain)
    -- Items that only poll another host's lane do not tell when a request will start.
    local starts_at = (stream.stalled_until or 0) <= (stream.active_at or 0) and start_time(stream)
    states[#states + 1] = {
      stream = id,
      queue = stream.queue,
      domain = stream.domain,
      blocker = blocker(stream, domain, health),
      buffered = call('LLEN', 'bee:buffer:' .. id),
      continuing = call('ZCARD', 'bee:later:' .. id),
      in_flight = stream.in_flight or 0,
      is_requesting = (stream.in_flight or 0) > 0 and (domain.in_flight or 0) > 0,
      claimed = call('SCARD', 'bee:held:' .. id),
      drained = stream.drained == 1,
      lanes = lanes,
      rest = rest / 1000,
      pace = stream.finds_pace == 1 and describe_pace(stream, domain) or cjson.null,
      is_shared = is_shared(stream, domain),
      latency = seconds(stream.latency),
      failure_seconds = seconds(stream.failure_ms),
      failed_pages = stream.failed_pages or 0,
      failed_retries = stream.failed_retries or 0,
      starts_in = seconds(starts_at and starts_at - now),
      quiet_for = seconds(now - (stream.since or now)),
      idle_for = seconds(now - (stream.active_at or 0)),
      paused_for = seconds((health.paused_until or 0) - now),
      backing_off = (health.backoff or 0) > 0,
      failures = health.failures or 0,
      failing_since = health.failing_since or 0,
      down_for = seconds(is_down(health) and health.failed_at - health.down_since),
    }
  end
end
return cjson.encode(states)
