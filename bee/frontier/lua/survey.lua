-- Describe the streams in ARGV. Returns JSON: a list of bee.model.stream_state.StreamState.

local function blocker(stream, domain)
  if stream.state == 'paused' then return 'paused' end
  if is_held_back(stream.queue) then return 'preempted' end
  if (domain.paused_until or 0) > now then return 'domain_delay' end
  local at = lane_time(stream, domain)
  if not at then
    -- One lane in flight under a Crawl-delay is still the delay at work.
    return stream.polite == 1 and (domain.delay or 0) > 0 and 'domain_delay' or 'concurrency_limit'
  end
  -- A lane that has only just become free is about to be taken.
  if at > now - GRACE then return 'domain_delay' end
  local item_at = item_time(stream)
  return item_at and item_at > now - GRACE and 'domain_delay' or 'worker_capacity'
end

local states = {}
for _, id in ipairs(ARGV) do
  local stream = stream_of(id)
  if stream and stream.queue and stream.state ~= 'closed' then
    local domain = domain_of(stream.domain)
    local lanes, rest = figures(stream, domain)
    local is_down = (domain.failures or 0) >= DOWN_AFTER
    states[#states + 1] = {
      stream = id,
      queue = stream.queue,
      domain = stream.domain,
      blocker = blocker(stream, domain),
      buffered = call('LLEN', 'bee:buffer:' .. id),
      continuing = call('ZCARD', 'bee:later:' .. id),
      in_flight = stream.in_flight or 0,
      drained = stream.drained == 1,
      lanes = lanes,
      rest = rest / 1000,
      latency = stream.latency and stream.latency / 1000 or cjson.null,
      quiet_for = (now - (stream.turn or now)) / 1000,
      paused_for = math.max((domain.paused_until or 0) - now, 0) / 1000,
      backing_off = (domain.backoff or 0) > 0,
      down_for = is_down and (domain.failed_at - domain.down_since) / 1000 or cjson.null,
    }
  end
end
return cjson.encode(states)
