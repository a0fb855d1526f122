-- How a site has answered one organisation. Its refusals and failures slow that organisation
-- alone, as its credentials, its proxy or its choice of pages may be their cause. An overloaded
-- site refuses the others too, and they learn so from one request each.

local MAX_BACKOFF = 6       -- each step doubles the cooldown,
local MAX_EXTRA_COOLDOWN = 5000 -- up to this much more, so that six successes fit in a minute
local BACKOFF_MEMORY = 30000
local FAILURES_A_STEP = 3
local DOWN_AFTER = 20

local healths = {}

local function health_of(domain, org)
  local key = 'bee:health:' .. domain.name .. ':' .. org
  healths[key] = healths[key] or domain.troubled and read_hash(key) or {key = key}
  return healths[key]
end

local function set_health(domain, health, ...)
  set(domain, 'troubled', 1)
  set(health, ...)
  expire(health, DOMAIN_MEMORY)
end

local function is_down(health)
  return (health.failures or 0) >= DOWN_AFTER
end

local function is_unanswered_since_a_refusal(domain, health)
  return (domain.refused_at or 0) > (health.answered_at or 0)
end

local function slowed_figures(job_queue, domain)
  local health, lanes, cooldown = health_of(domain, job_queue.org), figures(job_queue, domain)
  local extra = math.max(cooldown, 100) * (2 ^ (health.backoff or 0) - 1)
  return is_down(health) and 1 or lanes, cooldown + math.min(extra, MAX_EXTRA_COOLDOWN)
end

-- When the organisation may next ask the site. A back-off spaces out its own requests only:
-- judged by the domain's load, it would never end beside another organisation's job. Its jobs
-- wait for one time, or the briskest would always be first.
local function health_time(job_queue, domain)
  local health = health_of(domain, job_queue.org)
  if (health.backoff or 0) == 0 then return health.paused_until or 0 end
  local lanes, cooldown = slowed_figures(job_queue, domain)
  return math.max((job_queue.asked_at or 0) + cooldown / lanes, health.next_at or 0, health.paused_until or 0)
end

local function must_ask_one_at_a_time(job_queue, domain)
  local health = health_of(domain, job_queue.org)
  return is_down(health) or is_unanswered_since_a_refusal(domain, health)
end

local function space_out(job_queue, domain, health)
  local lanes, cooldown = slowed_figures(job_queue, domain)
  local _, usual_cooldown = figures(job_queue, domain)
  set(health, 'next_at', now + (cooldown - usual_cooldown) / lanes)
  set(job_queue, 'asked_at', now)
end

local function note_request(job_queue, domain)
  local health = health_of(domain, job_queue.org)
  if (health.backoff or 0) == 0 then return end
  set(health, 'is_warned', 0)
  space_out(job_queue, domain, health)
end

local function pause(domain, health, until_)
  if until_ > (health.paused_until or 0) then set_health(domain, health, 'paused_until', until_) end
end

local function back_off(domain, health)
  local backoff = math.min((health.backoff or 0) + 1, MAX_BACKOFF)
  set_health(domain, health, 'backoff', backoff, 'backed_off_at', now, 'is_warned', 1)
end

local function add_failure(domain, health)
  set_health(domain, health, 'failures', (health.failures or 0) + 1, 'failed_at', now)
  if health.failures == 1 then set(health, 'failing_since', now) end
  if health.failures == DOWN_AFTER then set(health, 'down_since', now) end
end

-- `signal` is one of bee.scheduler.feedback.Signal.
local function note_answer(job_queue, domain, signal, pause_ms)
  local health = health_of(domain, job_queue.org)
  -- A job is not failed as down while its cache still answers.
  if signal == 'ok' or signal == 'up' or signal == 'cached' and is_down(health) then
    if is_unanswered_since_a_refusal(domain, health) then
      set_health(domain, health, 'answered_at', now)
    end
    if (health.failures or 0) > 0 then set(health, 'failures', 0) end
    if (health.backoff or 0) > 0 and now >= (health.paused_until or 0) then
      local forgotten = signal == 'up' or now - health.backed_off_at > BACKOFF_MEMORY
      set(health, 'backoff', forgotten and 0 or health.backoff - 1, 'is_warned', 0)
    end
  elseif signal == 'throttled' or signal == 'unavailable' then
    -- Requests that were in flight together are refused together: that is one warning.
    if health.is_warned ~= 1 then back_off(domain, health) end
    set(domain, 'refused_at', now)
    set(health, 'answered_at', now)
    pause(domain, health, now + pause_ms)
    if signal == 'unavailable' then add_failure(domain, health) end
  elseif signal == 'failed' then
    add_failure(domain, health)
    if health.failures % FAILURES_A_STEP == 0 then back_off(domain, health) end
  end
  if (health.backoff or 0) > 0 then space_out(job_queue, domain, health) end
end
