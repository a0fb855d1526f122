-- A consumer's one call between two requests: free the lane, store the result, take the next.
-- A worker sends several together. ARGV: the length of a lease, then three for each step:
--   its JSON (see `FrontierClient.step`), the result of its last grant or '', and
--   the item for that grant's next request or ''.
-- Returns JSON: for each, {grant?, epoch?, bookings}. Without a grant the consumer leaves, and
-- it comes back if one of the bookings is its own.

local epoch = call('GET', 'bee:epoch')
local lease_end = exact(now + ARGV[1])
local SUSPECT_POLL = 100
local STALL = 50

local function complete(last, outcome, again)
  -- A result is worth keeping even if its lease is gone: PostgreSQL judges it by its claim.
  if outcome then call('XADD', 'bee:outbox', '*', 'outcome', outcome) end
  local lease = read_lease(last.lease)
  if not lease then return end
  local job_queue = job_queue_of(lease.job_queue)
  if lease.item and job_queue and job_queue.state ~= 'closed' then
    if again then
      call('ZADD', 'bee:later:' .. lease.job_queue, exact(now + last.again_in), again)
    elseif not outcome then
      call('SREM', 'bee:claimed:' .. lease.job_queue, string.match(lease.item, '^%d+'))
    end
  end
  close_lease(lease)
  free_lane(lease, last)
  if not job_queue or not job_queue.queue then return end
  if last.stalled then
    set(job_queue, 'stalled_until', math.max(now + math.max(STALL, last.pause), job_queue.stalled_until or 0))
  end
  if again then place(job_queue) end
  -- The job may be over, or waiting for the links in this result. A kept one is neither.
  if job_queue.place == 'out' and job_queue.in_flight == 0 and job_queue.is_endless ~= 1 then wake_leader() end
end

local function pop_item(job_queue, next_lease)
  local later = 'bee:later:' .. job_queue.id
  local item, due = first(later)
  if item and due <= now then
    call('ZREM', later, item)
  else
    item = call('LPOP', 'bee:buffer:' .. job_queue.id)
  end
  ask_for_items(job_queue)
  -- Items that one more crash would end never share a worker, so that the one which causes
  -- crashes cannot take the others along. No sooner: they wait for each other, hung or not.
  if item and is_suspect(item) and not call('SET', suspect_key(next_lease), 1, 'NX', 'EX', 3600) then
    call('ZADD', later, exact(now + SUSPECT_POLL), item)
    return nil
  end
  return item
end

local function main_wait(job_queue)
  local since = job_queue.since or now
  local ready_at = math.min(math.max(job_queue.ready_at or since, since), now)
  if ready_at - since > now - ready_at then return job_queue.blocked or 'domain_delay' end
  local preempted_at = tonumber(call('GET', 'bee:preempted_at')) or 0
  return preempted_at > ready_at and not is_ultra(job_queue.queue) and 'preempted'
    or 'worker_capacity'
end

local function grant(job_queue, domain, item, next_lease, contested)
  local reply = {job_queue.id, job_queue.domain, item, now - (job_queue.since or now), main_wait(job_queue)}
  occupy_lane(domain)
  write_lease(next_lease, job_queue.id, job_queue.domain, item)
  call('ZADD', 'bee:leases', lease_end, next_lease)
  note_request(job_queue, domain)
  set(job_queue, 'in_flight', (job_queue.in_flight or 0) + 1, 'since', now, 'used', charge_consumer_time(job_queue))
  if job_queue.blocked == 'paused' then set(job_queue, 'blocked', 'domain_delay') end
  place(job_queue)
  if contested then
    charge_lane_time(job_queue, domain)
    unpark(domain)
  end
  return reply
end

local function take(queue, next_lease)
  for _, id in ipairs(call('ZRANGE', 'bee:timers:' .. queue, '-inf', exact(now),
      'BYSCORE', 'LIMIT', 0, 500)) do
    move(job_queue_of(id), 'ready')
  end
  while true do
    local job_queue = next_job_queue(queue)
    if not job_queue then return nil end
    local domain = domain_of(job_queue.domain)
    local at = start_time(job_queue)
    if at and at <= now then
      if not has_a_slot(job_queue, 1) then return nil end
      local rivals = rivals_of(job_queue, domain)
      local yield_until = yield_time(job_queue, domain, rivals, at)
      if yield_until then
        move(job_queue, 'timer', yield_until)
        park(job_queue)
      else
        local item = pop_item(job_queue, next_lease)
        if item then return grant(job_queue, domain, item, next_lease, #rivals > 0) end
        place(job_queue)
      end
    else
      place(job_queue)
    end
  end
end

local function step(queue, consumer, intent, next_lease)
  local active = 'bee:active:' .. queue
  local reply = {bookings = {}}
  local is_member
  local is_admitted = true
  if intent == 'arrive' or intent == 'decline' then
    -- A duplicate, or a message whose place was taken, finds no booking and retires.
    is_member = call('ZREM', 'bee:booked:' .. queue, consumer) == 1
    if is_member then call('ZADD', active, lease_end, consumer) end
    local room = fleet_room(queue)
    if is_member and room < math.huge then call('ZADD', 'bee:busy', lease_end, consumer) end
    is_admitted = room > 0
  else
    is_member = call('ZSCORE', active, consumer) ~= false
  end

  if is_member and is_admitted and epoch and (intent == 'arrive' or intent == 'continue')
      and call('ZCARD', active) <= quota_of(queue) and not is_preempted(queue) then
    reply.grant = take(queue, next_lease)
    reply.epoch = epoch
  end
  if not reply.grant then
    local was_full = fleet_room(queue) <= 0
    call('ZREM', active, consumer)
    call('ZREM', 'bee:busy', consumer)
    local own = is_member and epoch and book(queue, consumer, intent == 'leave')
    if own then reply.bookings[1] = own end
    if was_full and not (own and own[3] == 0) then mark_tiers_dirty() end
  end
  if reply.grant then dirty[queue] = true end
  if epoch then spawn(next_lease, reply.bookings) end
  return reply
end

local replies = {}
for i = 2, #ARGV, 3 do
  local asked, outcome, again = cjson.decode(ARGV[i]), ARGV[i + 1], ARGV[i + 2]
  if asked.last then complete(asked.last, outcome ~= '' and outcome, again ~= '' and again) end
  replies[#replies + 1] = step(asked.queue, asked.consumer, asked.intent, asked.next_lease)
end
return cjson.encode(replies)
