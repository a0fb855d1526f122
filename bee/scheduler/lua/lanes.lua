-- A domain's lanes. They are not objects: the domain records its load (requests in flight,
-- and when responses ended), and each job judges that load by its own figures.

local MAX_LANES = 100
local DOMAIN_MEMORY = 2 * 3600 * 1000 -- longer than any pause or Crawl-delay

local domains = {}

local function domain_of(name)
  if not domains[name] then
    domains[name] = read_hash('bee:domain:' .. name)
    domains[name].name = name
  end
  return domains[name]
end

local function keep_domain(domain)
  expire(domain, DOMAIN_MEMORY)
  call('PEXPIRE', 'bee:ends:' .. domain.name, DOMAIN_MEMORY)
end

local function figures(stream, domain)
  -- Until robots.txt has been read, a Crawl-delay must be reckoned with.
  if stream.polite == 1 and domain.delay ~= 0 then
    return 1, math.max(stream.rest, domain.delay or 0)
  end
  if stream.finds_pace == 1 then
    -- The pace counts requests in flight, so lanes that rest come on top.
    local resting = stream.latency and stream.rest / math.max(stream.latency, 1) or 0
    return math.min(stream.lanes, math.ceil(found_lanes(domain) * (1 + resting))), stream.rest
  end
  return stream.lanes, stream.rest
end

-- When a response ended; 0 is the latest.
local function end_of(domain, index)
  return tonumber(call('LINDEX', 'bee:ends:' .. domain.name, index))
end

-- When one of so many lanes is free, or nil while all are in flight.
local function free_time(domain, lanes, rest)
  local idle = lanes - (domain.in_flight or 0)
  if idle <= 0 then return nil end
  local ended = rest > 0 and end_of(domain, idle - 1)
  return ended and ended + rest or 0
end

-- When the load allows the stream a request, or nil.
local function lane_time(stream, domain)
  local at = free_time(domain, figures(stream, domain))
  if not at or stream.finds_pace ~= 1 then return at end
  if (domain.in_flight or 0) >= found_lanes(domain) then return nil end
  return math.max(at, pace_of(domain).rest_until or 0)
end

-- What keeps a stream from the pace that was found, as a bee.scheduler.stream_state.PaceLimit, if anything does.
local function why_unfilled(stream, domain)
  if domain.in_flight >= 0.8 * found_lanes(domain) then return nil end
  local at = free_time(domain, math.ceil(0.8 * stream.lanes), stream.rest)
  if not at or at > now or figures(stream, domain) == 1 then return 'ceiling' end
  return call('EXISTS', 'bee:buffer:' .. stream.id) == 1 and 'consumers' or 'pages'
end

local function occupy_lane(domain)
  set(domain, 'in_flight', (domain.in_flight or 0) + 1, 'granted_at', now)
end

local function vacate_lane(domain, was_used)
  set(domain, 'in_flight', math.max((domain.in_flight or 0) - 1, 0))
  if not was_used then return end
  if call('LPUSH', 'bee:ends:' .. domain.name, exact(now)) > 2 * MAX_LANES then
    call('LTRIM', 'bee:ends:' .. domain.name, 0, MAX_LANES - 1)
  end
  if now - (domain.kept_at or 0) > 60000 then
    set(domain, 'kept_at', now)
    keep_domain(domain)
  end
end
