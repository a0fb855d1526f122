-- `--concurrency auto`: the lanes that a domain's origin can bear.
--
-- An origin with no worker to spare makes requests queue, and that adds to the first byte of every
-- miss. So each miss adds a little to the lanes, until misses are slower than usual. Then the lanes
-- are halved, and measuring what is usual goes on. A cut is larger than the slowness that causes it,
-- so a measure that was taken during a queue corrects itself.
--
-- Pages differ in cost, so no single answer decides. `slower` sums the excess over the usual time,
-- less an allowance, and never falls below 0 (a CUSUM test). Times are logarithms, in hundredths:
-- a difference then reads as a percentage, and a few slow pages do not swamp the rest.
-- Answers far from the average are left out. A very quick one may need no worker, like a static file,
-- and would hide a queue. A very slow one is a slow page, and would hide a queue in the deviation.
--
-- The limit is found by touching it. Visitors notice that on an origin with few workers, and on an
-- uneven one, where slow pages can hold every worker at once. There the lanes stay well below it.
--
-- The constants were tuned on simulated origins, of the kinds in tests/scheduler/test_pace.py.

local FIRST_LANES = 2
local FEWEST_LANES = 0.25   -- one lane that rests three times as long as it works
local LONGEST_COOLDOWN = 5000
local PACE_MEMORY = 60000
local UNNOTICED_MS = 20     -- added to each time, as a millisecond more on one harms nobody
local ALARM, CHEAPER = 8, 16 -- standard deviations
local FAILURES_AN_ALARM = 4
local STALE_EVERY = 1000 / 15 -- the default pace
local FIRST_SAMPLES, SAMPLES_KEPT_BY_A_CUT, SAMPLES = 10, 100, 200
local WARY_SHARE, WARY_SAMPLES, WARY_MS, WARY_SLOWDOWN = 0.6, 600, 12000, 10
local SHARE_IF_UNEVEN, SHARE_IF_SMALL, CAREFUL_MS = 0.55, 0.4, 60000
local QUICK_PAGE, SLOW_PAGE = 1 / 4, 6 -- times the recent average
local UNEVEN = 12           -- slow pages in a thousand
local FEW_LANES, FEW_IF_ALIKE, ALIKE = 4, 6, 15 -- pages of one cost show visitors every wait
local SLOW_ALONE_MS = 5000
local UNFILLED_SAMPLES, RECENT_SAMPLES = 20, 50

local paces = {}

local function pace_of(domain)
  paces[domain.name] = paces[domain.name] or read_hash('bee:pace:' .. domain.name)
  return paces[domain.name]
end

local function found_lanes(domain)
  return math.max(math.floor(pace_of(domain).lanes or FIRST_LANES), 1)
end

local function measure_afresh(pace)
  set(pace, 'samples', 0, 'usual', 0, 'variance', 5000, 'slower', 0, 'faster', 0, 'peak', 0,
    'cut_at', 0, 'slow_alone_at', 0, 'low_cuts', 0)
end

local function deviation(pace)
  return math.sqrt(pace.variance)
end

-- Few lanes bring few answers a second, so there it takes less to sound the alarm.
local function alarm_level(pace)
  return math.min(4 + 0.3 * pace.lanes, ALARM) * deviation(pace)
end

local function cut(pace, domain, cause, factor)
  if pace.lanes < FIRST_LANES and pace.slow_alone_at == 0 then set(pace, 'slow_alone_at', now) end
  -- The requests in flight met the old load, so their times are passed over.
  set(pace, 'peak', math.max(pace.lanes, 0.9 * pace.peak), 'cause', cause, 'cut_at', now,
    'lanes', math.max(pace.lanes * factor, FEWEST_LANES), 'passed_over', domain.in_flight - 1,
    'samples', math.min(pace.samples, SAMPLES_KEPT_BY_A_CUT), 'slower', 0, 'failing', 0)
end

-- The most lanes for now, on an origin that needs care. One cut among few lanes may be chance.
local function careful_lanes(pace)
  if now - pace.cut_at > CAREFUL_MS then return nil end
  if pace.slow_pages > UNEVEN then return math.max(SHARE_IF_UNEVEN * pace.peak, FIRST_LANES) end
  return pace.low_cuts > 1 and math.max(SHARE_IF_SMALL * pace.peak, 1) or nil
end

-- Slowly just under the level at which the origin last slowed, and otherwise fast.
local function grow(pace)
  local most = careful_lanes(pace)
  if most and pace.lanes > most then return end
  local is_wary = not most and pace.lanes > WARY_SHARE * pace.peak and pace.samples < WARY_SAMPLES
    and now - pace.cut_at < WARY_MS
  set(pace, 'lanes', pace.lanes + (0.045 + 0.012 * pace.lanes) / (is_wary and WARY_SLOWDOWN or 1))
end

local function compare(pace, ms)
  -- If one lane is slow too, and stays so, then the pages have become dearer.
  if pace.slow_alone_at > 0 and now - pace.slow_alone_at > SLOW_ALONE_MS then measure_afresh(pace) end
  local excess, samples = 100 * math.log(ms + UNNOTICED_MS) - pace.usual, pace.samples + 1
  if samples > FIRST_SAMPLES then
    local spread = deviation(pace)
    local allowance = 2 + 0.43 * spread
    set(pace, 'slower', math.max(pace.slower + math.min(excess, spread + 60) - allowance, 0),
      'faster', math.max(pace.faster - excess - allowance, 0))
  end
  -- Then it stands, or a load that rose slowly would become usual.
  if samples <= SAMPLES then
    local square = samples > 1 and excess * excess or pace.variance
    set(pace, 'usual', pace.usual + excess / samples,
      'variance', math.max(pace.variance + (square - pace.variance) / (samples + 3), 1))
  end
  set(pace, 'samples', samples)
  -- Among cheaper pages, the old measure would hide a queue.
  if pace.faster > CHEAPER * deviation(pace) then
    set(pace, 'samples', 0, 'faster', 0, 'slower', 0)
  end
end

-- Whether the page is near the recent average. The first few only set that.
local function is_ordinary(pace, ms)
  local misses = pace.misses + 1
  local is_slow = misses > FIRST_SAMPLES and ms > SLOW_PAGE * pace.recent_ms
  local counted = is_slow and SLOW_PAGE * pace.recent_ms or ms
  -- Several in a row are no slow pages, but an origin that has all but stopped.
  set(pace, 'slow_in_a_row', is_slow and pace.slow_in_a_row + 1 or 0)
  is_slow = is_slow and pace.slow_in_a_row < 3
  set(pace, 'misses', misses,
    'recent_ms', pace.recent_ms + (counted - pace.recent_ms) / math.min(misses, RECENT_SAMPLES),
    'slow_pages', pace.slow_pages + ((is_slow and 1000 or 0) - pace.slow_pages) / math.min(misses + 30, 300))
  return misses >= FIRST_SAMPLES / 2 and not is_slow and ms >= QUICK_PAGE * pace.recent_ms
end

local function note_miss(pace, job_queue, domain, ms, unfilled_by)
  set(job_queue, 'has_timed', 1)
  if not is_ordinary(pace, ms) then return end
  compare(pace, ms)
  set(pace, 'unfilled', unfilled_by and pace.unfilled + 1 or 0, 'unfilled_by', unfilled_by or '')
  if pace.slower > alarm_level(pace) then
    local is_low = pace.lanes < (deviation(pace) < ALIKE and FEW_IF_ALIKE or FEW_LANES)
    set(pace, 'low_cuts', is_low and pace.low_cuts + 1 or 0)
    cut(pace, domain, 'origin', 0.5)
  elseif pace.slower == 0 and not unfilled_by and pace.lanes < job_queue.lanes then
    grow(pace)
    if pace.lanes >= FIRST_LANES then set(pace, 'slow_alone_at', 0) end
  end
end

-- Pages that fail even at the first lanes are broken. Only failures beyond their share count.
local function count_failures(pace, failed)
  if pace.lanes < FIRST_LANES + 1 then set(pace, 'broken', pace.broken + (failed - pace.broken) / 20) end
  set(pace, 'failing', math.max(pace.failing + failed - 0.05 - 2.5 * pace.broken, 0))
end

-- A job that gets no page may have wrong credentials, and must not slow the domain's other jobs.
local function note_error(pace, job_queue, domain, signal)
  if job_queue.has_timed ~= 1 then return end
  if signal ~= 'failed' then
    cut(pace, domain, 'errors', 0.5)
  else
    count_failures(pace, 1)
    if pace.failing < FAILURES_AN_ALARM - 1 or pace.lanes <= FIRST_LANES then return end
    cut(pace, domain, 'errors', math.max(0.5, FIRST_LANES / pace.lanes))
  end
  set(job_queue, 'has_timed', 0)
end

-- Call it while the request still has its lane. Lanes that go unused prove nothing, so none are
-- added while `why_unfilled` gives a reason.
local function follow_origin(job_queue, domain, feedback, why_unfilled)
  local signal, miss_ms = feedback.signal, feedback.miss
  local is_error = signal == 'failed' or signal == 'throttled' or signal == 'unavailable'
  if not (is_error or miss_ms or feedback.stale) then return end
  local pace = pace_of(domain)
  if not pace.lanes then
    set(pace, 'lanes', FIRST_LANES, 'at_once', FIRST_LANES, 'passed_over', 0, 'unfilled', 0,
      'failing', 0, 'broken', 0, 'stale_share', 0, 'rest_until', 0, 'recent_ms', 0,
      'misses', 0, 'slow_pages', 0, 'slow_in_a_row', 0)
    measure_afresh(pace)
  end
  expire(pace, PACE_MEMORY)
  local at_once = math.min(pace.lanes, domain.in_flight)
  set(pace, 'at_once', pace.at_once + (at_once - pace.at_once) / (10 + 5 * at_once),
    'stale_share', pace.stale_share + ((feedback.stale or 0) - pace.stale_share) / 5)
  if feedback.stale then
    -- The cache is fetching the page behind this answer, on no lane and for a time that Bee never sees.
    set(pace, 'rest_until', math.max(pace.rest_until, now) + STALE_EVERY)
  elseif pace.passed_over > 0 then
    set(pace, 'passed_over', pace.passed_over - 1)
  elseif miss_ms then
    count_failures(pace, 0)
    note_miss(pace, job_queue, domain, miss_ms, why_unfilled(job_queue, domain))
  else
    note_error(pace, job_queue, domain, signal)
  end
  if pace.lanes < 1 and miss_ms then
    set(pace, 'rest_until', now + math.min(miss_ms * (1 / pace.lanes - 1), LONGEST_COOLDOWN))
  end
end

-- A bee.scheduler.job_queue_state.Pace.
local function describe_pace(job_queue, domain)
  if job_queue.polite == 1 and (domain.delay or 0) > 0 then return {1, 'crawl_delay'} end
  local pace = pace_of(domain)
  if not pace.lanes then return {math.min(FIRST_LANES, job_queue.lanes), 'no_misses'} end
  local limit = pace.stale_share > 0.5 and 'stale' or pace.lanes >= job_queue.lanes and 'ceiling'
    or pace.unfilled >= UNFILLED_SAMPLES and pace.unfilled_by
    or pace.cause == 'origin' and careful_lanes(pace) and 'careful' or pace.cause
    or pace.samples > 0 and 'rising' or 'no_misses'
  return {math.floor(10 * math.min(pace.at_once, job_queue.lanes) + 0.5) / 10, limit}
end
