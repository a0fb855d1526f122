-- A consumer's one call between two requests: free the lane, hand in the result, take the next.
-- Returns JSON: {grant?, countdown?, calls}. Without a grant the turn is over; with a
-- countdown the consumer re-sends itself.

local queue, consumer, intent, next_ticket, lease = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local last_ticket, stream_id, signal = ARGV[6], ARGV[7], ARGV[8]
local pause, latency = tonumber(ARGV[9]), tonumber(ARGV[10])
local outcome, again, again_in = ARGV[11], ARGV[12], tonumber(ARGV[13])
local SUSPECT_POLL = 100

local function hand_in()
  -- A result is worth keeping even if its ticket is gone: PostgreSQL judges it by its claim.
  if outcome ~= '' then call('XADD', 'bee:outbox', '*', 'outcome', outcome) end
  local ticket = read_ticket(last_ticket)
  if not ticket then return end
  local stream = stream_of(stream_id)
  if ticket.item and stream and stream.state ~= 'closed' then
    if again ~= '' then
      call('ZADD', 'bee:later:' .. stream_id, exact(now + again_in), again)
    elseif outcome == '' then
      call('SREM', 'bee:held:' .. stream_id, string.match(ticket.item, '^%d+'))
    end
  end
  close_ticket(ticket)
  free_lane(ticket, signal, pause, latency)
  if not stream or not stream.queue then return end
  if again ~= '' then place(stream) end
  -- The job may be over, or waiting for the links in this result.
  if stream.place == 'out' and stream.flying == 0 then ring() end
end

local function pop_item(stream)
  local later = 'bee:later:' .. stream.id
  local item, due = first(later)
  if item and due <= now then
    call('ZREM', later, item)
  else
    item = call('LPOP', 'bee:buffer:' .. stream.id)
  end
  ask_for_items(stream)
  -- Items that were in flight during a crash never share a worker again, so that the one
  -- which causes crashes cannot take the others along.
  if item and is_suspect(item) and not call('SET', suspect_key(next_ticket), 1, 'NX', 'EX', 3600) then
    call('ZADD', later, exact(now + SUSPECT_POLL), item)
    return nil
  end
  return item
end

local function main_wait(stream)
  local since = stream.since or now
  local ready_at = math.min(math.max(stream.ready_at or since, since), now)
  if ready_at - since > now - ready_at then return stream.blocked or 'domain_delay' end
  local held_at = tonumber(call('GET', 'bee:held_at')) or 0
  return held_at > ready_at and string.sub(queue, -6) ~= '.ultra' and 'preempted'
    or 'worker_capacity'
end

local function grant(stream, domain, item, contested)
  local reply = {stream.id, stream.domain, item, now - (stream.since or now), main_wait(stream)}
  occupy_lane(domain)
  write_ticket(next_ticket, stream.id, stream.domain, item)
  call('ZADD', 'bee:tickets', exact(now + lease), next_ticket)
  call('HSET', 'bee:turns', queue .. ':' .. stream.org, exact(now))
  call('ZADD', 'bee:orgs:' .. queue, 'XX', exact(now), stream.org)
  set_stream(stream, 'flying', (stream.flying or 0) + 1)
  set_stream(stream, 'turn', now)
  set_stream(stream, 'since', now)
  if stream.blocked == 'paused' then set_stream(stream, 'blocked', 'domain_delay') end
  place(stream)
  if contested then
    charge_pass(stream, domain)
    unpark(domain)
  end
  return reply
end

local function take()
  for _, id in ipairs(call('ZRANGE', 'bee:timers:' .. queue, '-inf', exact(now),
      'BYSCORE', 'LIMIT', 0, 500)) do
    move(stream_of(id), 'ready')
  end
  while true do
    local org = first('bee:orgs:' .. queue)
    if not org then return nil end
    local stream = stream_of((first('bee:ready:' .. queue .. ':' .. org)))
    local domain = domain_of(stream.domain)
    local at = start_time(stream)
    if at and at <= now then
      local rivals = rivals_of(stream, domain)
      local yield_until = #rivals > 0 and yield_time(stream, domain, rivals, at)
      if yield_until then
        move(stream, 'timer', yield_until)
        call('SADD', 'bee:parked:' .. domain.name, stream.id)
      else
        local item = pop_item(stream)
        if item then return grant(stream, domain, item, #rivals > 0) end
        place(stream)
      end
    else
      place(stream)
    end
  end
end

if last_ticket ~= '' then hand_in() end

local active = 'bee:active:' .. queue
local reply = {}
local epoch = call('GET', 'bee:gate')
local is_member
local is_admitted = true
if intent == 'arrive' or intent == 'decline' then
  -- A duplicate, or a message whose place was taken, finds no booking and retires.
  is_member = call('ZREM', 'bee:coming:' .. queue, consumer) == 1
  if is_member then call('ZADD', active, exact(now + lease), consumer) end
  local room = fleet_room(queue)
  if is_member and room < math.huge then call('ZADD', 'bee:busy', exact(now + lease), consumer) end
  is_admitted = room > 0
else
  is_member = call('ZSCORE', active, consumer) ~= false
end

if is_member and is_admitted and epoch and (intent == 'arrive' or intent == 'continue')
    and call('ZCARD', active) <= quota_of(queue) and not is_held_back(queue) then
  reply.grant = take()
  reply.epoch = epoch
end
if not reply.grant then
  local was_full = fleet_room(queue) <= 0
  call('ZREM', active, consumer)
  call('ZREM', 'bee:busy', consumer)
  if is_member and epoch then reply.countdown = book(queue, consumer, intent == 'leave') end
  if was_full and reply.countdown ~= 0 then stir_all() end
end
if reply.grant then stirred[queue] = true end
if epoch then reply.calls = summon(next_ticket) end
return cjson.encode(reply)
