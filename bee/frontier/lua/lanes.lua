-- A domain's lanes. They are not objects: the domain records its load (requests in flight,
-- and when responses ended), and each job judges that load by its own figures. So a gentle
-- job slows itself and nobody else.

local MAX_LANES = 100
local MAX_BACKOFF = 6       -- each step doubles the rest,
local MAX_EXTRA_REST = 5000 -- up to this much more, so that six successes fit in a minute
local BACKOFF_MEMORY = 30000
local FAILURES_A_STEP = 3
local DOWN_AFTER = 20
local DOMAIN_MEMORY = 2 * 3600 * 1000 -- longer than any pause or Crawl-delay

local domains = {}

local function domain_of(name)
  if not domains[name] then
    local domain = {name = name, key = 'bee:domain:' .. name}
    local fields = call('HGETALL', domain.key)
    for i = 1, #fields, 2 do domain[fields[i]] = tonumber(fields[i + 1]) end
    domains[name] = domain
  end
  return domains[name]
end

local function set_domain(domain, field, value)
  if domain[field] ~= value then
    domain[field] = value
    call('HSET', domain.key, field, exact(value))
  end
end

local function keep_domain(domain)
  call('PEXPIRE', domain.key, DOMAIN_MEMORY)
  call('PEXPIRE', 'bee:ends:' .. domain.name, DOMAIN_MEMORY)
end

local function figures(stream, domain)
  local lanes, rest = stream.lanes, stream.rest
  -- Until robots.txt has been read, a Crawl-delay must be reckoned with.
  if stream.polite == 1 and domain.delay ~= 0 then
    lanes, rest = 1, math.max(rest, domain.delay or 0)
  end
  local backoff = domain.backoff or 0
  if backoff > 0 then
    rest = rest + math.min(math.max(rest, 100) * (2 ^ backoff - 1), MAX_EXTRA_REST)
  end
  if (domain.failures or 0) >= DOWN_AFTER then lanes = 1 end
  return lanes, rest
end

-- When the stream may start a request, or nil while all its lanes are in flight.
local function lane_time(stream, domain)
  local lanes, rest = figures(stream, domain)
  local idle = lanes - (domain.in_flight or 0)
  if idle <= 0 then return nil end
  local ended = rest > 0 and tonumber(call('LINDEX', 'bee:ends:' .. domain.name, idle - 1))
  return math.max(ended and ended + rest or 0, domain.paused_until or 0)
end

local function occupy_lane(domain)
  set_domain(domain, 'in_flight', (domain.in_flight or 0) + 1)
  set_domain(domain, 'granted_at', now)
end

local function back_off(domain)
  set_domain(domain, 'backoff', math.min((domain.backoff or 0) + 1, MAX_BACKOFF))
  set_domain(domain, 'backed_off_at', now)
end

local function add_failure(domain)
  set_domain(domain, 'failures', (domain.failures or 0) + 1)
  set_domain(domain, 'failed_at', now)
  if domain.failures == DOWN_AFTER then set_domain(domain, 'down_since', now) end
end

-- `signal` is one of bee.policy.retry.Signal.
local function vacate_lane(domain, signal, pause)
  set_domain(domain, 'in_flight', math.max((domain.in_flight or 0) - 1, 0))
  if signal == 'unused' then return end
  if call('LPUSH', 'bee:ends:' .. domain.name, exact(now)) > 2 * MAX_LANES then
    call('LTRIM', 'bee:ends:' .. domain.name, 0, MAX_LANES - 1)
  end
  if now - (domain.kept_at or 0) > 60000 then
    set_domain(domain, 'kept_at', now)
    keep_domain(domain)
  end
  if signal == 'ok' then
    if (domain.failures or 0) > 0 then set_domain(domain, 'failures', 0) end
    if (domain.backoff or 0) > 0 and now >= (domain.paused_until or 0) then
      local forgotten = now - domain.backed_off_at > BACKOFF_MEMORY
      set_domain(domain, 'backoff', forgotten and 0 or domain.backoff - 1)
    end
  elseif signal == 'throttled' or signal == 'unavailable' then
    -- Requests that were in flight together are refused together: that is one warning.
    if (domain.granted_at or now) > (domain.backed_off_at or 0) then back_off(domain) end
    set_domain(domain, 'paused_until', math.max(domain.paused_until or 0, now + pause))
    if signal == 'unavailable' then add_failure(domain) end
  elseif signal == 'failed' then
    add_failure(domain)
    if domain.failures % FAILURES_A_STEP == 0 then back_off(domain) end
  end
end
