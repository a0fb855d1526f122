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

local function figures(job_queue, domain)
  -- Until robots.txt has been read, a Crawl-delay must be reckoned with.
  if job_queue.polite == 1 and domain.delay ~= 0 then
    return 1, math.max(job_queue.cooldown, domain.delay or 0)
  end
  if job_queue.finds_pace == 1 then
    -- The pace counts requests in flight, so lanes in a cooldown come on top.
    local resting = job_queue.latency and job_queue.cooldown / math.max(job_queue.latency, 1) or 0
    return math.min(job_queue.lanes, math.ceil(found_lanes(domain) * (1 + resting))), job_queue.cooldown
  end
  return job_queue.lanes, job_queue.cooldown
end

-- When a response ended; 0 is the latest.
local function end_of(domain, index)
  return tonumber(call('LINDEX', 'bee:ends:' .. domain.name, index))
end

-- When one of so many lanes is free, or nil while all are in flight.
local function free_time(domain, lanes, cooldown)
  local idle = lanes - (domain.in_flight or 0)
  if idle <= 0 then return nil end
  local ended = cooldown > 0 and end_of(domain, idle - 1)
  return ended and ended + cooldown or 0
end

-- When the load allows the job queue a request, or nil.
local function lane_time(job_queue, domain)
  local at = free_time(domain, figures(job_queue, domain))
  if not at or job_queue.finds_pace ~= 1 then return at end
  if (domain.in_flight or 0) >= found_lanes(domain) then return nil end
  return math.max(at, pace_of(domain).rest_until or 0)
end

-- What keeps a job queue from the pace that was found, as a bee.scheduler.job_queue_state.PaceLimit, if anything does.
local function why_unfilled(job_queue, domain)
  if domain.in_flight >= 0.8 * found_lanes(domain) then return nil end
  local at = free_time(domain, math.ceil(0.8 * job_queue.lanes), job_queue.cooldown)
  if not at or at > now or figures(job_queue, domain) == 1 then return 'ceiling' end
  return call('EXISTS', 'bee:buffer:' .. job_queue.id) == 1 and 'consumers' or 'pages'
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
