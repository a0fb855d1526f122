-- Bring job queues in line with what PostgreSQL says of their jobs. ARGV[1] is a JSON list of
-- orders from bee.scheduler.job_queues. News older than what a job queue knows is ignored, so a
-- slow leader cannot undo a pause. ARGV[2] may name a rebuild: once that is over, nothing is done.

local TOMBSTONE = 3600 * 1000
local COPIED = {'home', 'has_twin', 'org', 'domain', 'pace', 'lanes', 'cooldown', 'polite', 'finds_pace',
  'is_endless'}

if ARGV[2] and call('GET', 'bee:rebuild') ~= ARGV[2] then return end

local function open(job_queue, order)
  if job_queue.queue and (job_queue.home ~= order.home or job_queue.pace ~= order.pace) then
    withdraw(job_queue)
    set(job_queue, 'queue', order.home, 'used', 0)
  end
  for _, field in ipairs(COPIED) do
    set(job_queue, field, order[field])
  end
  if not job_queue.queue then set(job_queue, 'queue', order.home) end
  if job_queue.state_version ~= order.state_version then set(job_queue, 'active_at', now) end
  call('PERSIST', job_queue.key)
  call('SADD', 'bee:job_queues', job_queue.id)
  local domain = domain_of(order.domain)
  if order.delay ~= cjson.null and not domain.delay then set(domain, 'delay', order.delay) end
  local health = health_of(domain, order.org)
  if order.paused_for > 0 and now + order.paused_for > (health.paused_until or 0) + 1000 then
    pause(domain, health, now + order.paused_for)
  end
  if order.rest_first then
    -- When its last responses ended is lost, so assume that they all just did.
    for _ = 1, order.lanes do call('LPUSH', 'bee:ends:' .. domain.name, exact(now)) end
  end
  if order.claimable == 0 then
    set(job_queue, 'drained', 1)
  elseif order.is_news or order.claimable > call('SCARD', 'bee:claimed:' .. job_queue.id) then
    set(job_queue, 'drained', 0)
  end
end

for _, order in ipairs(cjson.decode(ARGV[1])) do
  local job_queue = job_queue_of(order.job_queue)
  if not job_queue then
    job_queue = {id = order.job_queue, key = 'bee:job_queue:' .. order.job_queue}
    job_queues[job_queue.id] = job_queue
  end
  if order.state_version >= (job_queue.state_version or 0) then
    set(job_queue, 'state', order.state)
    if order.state == 'closed' then
      call('DEL', 'bee:buffer:' .. job_queue.id, 'bee:later:' .. job_queue.id, 'bee:claimed:' .. job_queue.id)
      call('SREM', 'bee:job_queues', job_queue.id)
      expire(job_queue, TOMBSTONE)
    else
      open(job_queue, order)
    end
    set(job_queue, 'state_version', order.state_version)
    if order.state == 'paused' then set(job_queue, 'blocked', 'paused') end
    if job_queue.queue then
      place(job_queue)
      ask_for_items(job_queue)
      keep_domain(domain_of(job_queue.domain))
    end
    if order.forget then expire(job_queue, 0) end
  end
end
