-- Every script starts with this file. Times are milliseconds on Redis's clock.
-- A "stream" is one job's tasks, or its sources. A "queue" is `<engine>.<tier>`, `discovery`
-- or `discovery.ultra`. An "item" is a claimed row: `<claim> <crashes> <json>`.
--
-- bee:gate                 string  the epoch. While it is missing, no lane is granted
-- bee:server               string  marks the run of Redis that this state was built in
-- bee:streams              set     streams that are open or paused
-- bee:stream:<stream>      hash    its queue, owner, domain, figures and place in line
-- bee:buffer:<stream>      list    items, the next one first
-- bee:later:<stream>       zset    items in mid-attempt (a hop or a check), by time due
-- bee:held:<stream>        set     claims that are buffered, in flight or in the outbox
-- bee:hungry               set     streams whose buffers are running low
-- bee:orgs:<queue>         zset    organisations with a stream that can start, by last turn
-- bee:ready:<queue>:<org>  zset    those streams, by last turn
-- bee:turns                hash    each organisation's last turn, by queue
-- bee:timers:<queue>       zset    streams that can start later, by that time
-- bee:domain:<domain>      hash    requests in flight, Crawl-delay, pause, strain, tier shares
-- bee:ends:<domain>        list    when its latest responses ended, the newest first
-- bee:parked:<domain>      set     streams to look at again when one of its lanes changes hands
-- bee:wanting:<domain>:<queue> set streams that have items for it
-- bee:tickets              zset    requests under way, by the end of their lease
-- bee:ticket               hash    for each: `<stream> <domain or -> <item>`
-- bee:suspect:<worker>     string  set while the worker runs an item that has seen a crash
-- bee:outbox               stream  results on their way to PostgreSQL
-- bee:quota, bee:weights   hash    by queue: consumers allowed, and share of a contested domain
-- bee:active:<queue>       zset    consumers in a turn, by the end of their lease
-- bee:busy                 zset    the same for all tiers together; bee:quota's `total` caps it
-- bee:coming:<queue>       zset    consumers whose message is under way, by time due
-- bee:holds                zset    Ultra jobs that hold the fleet, by the end of their lease
-- bee:held_at              string  when a hold was last renewed
-- bee:workers              zset    workers, by the end of their lease
-- bee:worker               hash    what each worker serves, and its load
-- bee:keeper               string  the worker that leads
-- bee:bell                 list    wakes the leader
-- bee:touched              set     jobs that the leader should read again
-- bee:last_beat, bee:calm  string  the last heartbeat; set while a silence is being made up for

local call = redis.call
local clock = call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000

-- Lua prints 14 digits by default, too few for a time.
local function exact(number)
  return string.format('%.3f', number)
end

local function ring()
  if call('LLEN', 'bee:bell') == 0 then call('LPUSH', 'bee:bell', 1) end
end

local function is_held_back(queue)
  return string.sub(queue, -6) ~= '.ultra' and call('ZCOUNT', 'bee:holds', exact(now), '+inf') > 0
end

local function first(key)
  local head = call('ZRANGE', key, 0, 0, 'WITHSCORES')
  return head[1], tonumber(head[2])
end
