-- Every script starts with this file, and its own text goes to `run`.
-- Times are milliseconds on Redis's clock.
-- A "job queue" is one job's tasks, or its sources. A "queue" is `<engine>.<tier>` or
-- `discovery.<tier>`, or its twin for slow sites, which has `slow.` in front. A "pace" is a job's
-- lanes and cooldown. An "item" is a claimed row: `<claim> <crashes> <json>`.
--
-- bee:epoch                string  names this build of the frontier. While it is missing, no lane is granted
-- bee:rebuild              string  names the epoch that is being built
-- bee:server               string  the keys' format, and a mark of the run of Redis that built them
-- bee:job_queues              set     job queues that are open or paused
-- bee:job_queue:<job queue>      hash    its queue, owner, domain, figures and place in its queue
-- bee:buffer:<job queue>      list    items, the next one first
-- bee:later:<job queue>       zset    items in mid-attempt (a hop or a check), by time due
-- bee:claimed:<job queue>        set     claims that are buffered, in flight or in the outbox
-- bee:running_low          set     job queues whose buffers are running low
-- bee:orgs:<queue>         zset    organisations with a job queue that can start, by consumer time used
-- bee:ready:<queue>:<org>  zset    those job queues, by consumer time used
-- bee:used:<queue>         hash    each organisation's consumer time, and the clocks for it
-- bee:timers:<queue>       zset    job queues that can start later, by that time
-- bee:domain:<domain>      hash    requests in flight, Crawl-delay, and who has had what share of it
-- bee:health:<domain>:<org> hash   that organisation's pause, back-off level and failures there
-- bee:pace:<domain>        hash    the requests at once that its origin bears, and the times that they rest on
-- bee:ends:<domain>        list    when its latest responses ended, the newest first
-- bee:parked:<domain>      set     job queues to look at again when one of its lanes changes hands
-- bee:wanting:<domain>:<pace> <queue>  set  job queues that have items for it
-- bee:leases               zset    requests under way, by the end of their lease
-- bee:lease                hash    for each: `<job_queue> <domain or -> <item>`
-- bee:suspect:<worker>     string  set while the worker runs an item that one more crash would end
-- bee:outbox               stream  results on their way to PostgreSQL
-- bee:quarantine           hash    jobs whose rows cannot be written, and why. They start no request
-- bee:outbox:<job>         stream  the results of such a job
-- bee:quota, bee:weights   hash    by queue: consumers allowed, and share of a contested domain
-- bee:active:<queue>       zset    consumers in a turn, by the end of their lease
-- bee:busy                 zset    the same for High, Medium and Low together; bee:quota's `total` caps it
-- bee:booked:<queue>       zset    consumers whose message is under way, by time due
-- bee:preempting                zset    Ultra jobs that preempt the others, by the end of their lease
-- bee:preempted_at              string  when a preemption was last renewed
-- bee:workers              zset    workers, by the end of their lease
-- bee:worker               hash    what each worker serves, and its load
-- bee:leader               string  the worker that leads
-- bee:wakeup               list    wakes the leader
-- bee:changed              set     jobs that the leader should read again
-- bee:last_beat            string  the last heartbeat
-- bee:reap_grace           string  set after a silence of all workers, while no lease is reaped

local call = redis.call
local clock = call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000

-- Lua prints 14 digits by default, too few for a time.
local function exact(number)
  return string.format('%.3f', number)
end

-- A script's arguments, sent as pairs of a name and a value. A kind that ends in ? is optional.
local function named(kinds)
  local values = {}
  for i = 1, #ARGV, 2 do
    local kind = kinds[ARGV[i]] or error('unknown argument ' .. ARGV[i])
    values[ARGV[i]] = string.sub(kind, 1, 6) == 'number' and tonumber(ARGV[i + 1]) or ARGV[i + 1]
  end
  for name, kind in pairs(kinds) do
    if values[name] == nil and string.sub(kind, -1) ~= '?' then error('missing ' .. name) end
  end
  return values
end

local function wake_leader()
  if call('LLEN', 'bee:wakeup') == 0 then call('LPUSH', 'bee:wakeup', 1) end
end

local function is_ultra(queue)
  return string.sub(queue, -6) == '.ultra'
end

local is_preempting

local function is_preempted(queue)
  if is_preempting == nil then is_preempting = call('ZCOUNT', 'bee:preempting', exact(now), '+inf') > 0 end
  return is_preempting and not is_ultra(queue)
end

local TEXT_FIELDS = {
  queue = 1, home = 1, org = 1, domain = 1, pace = 1, state = 1, place = 1, blocked = 1, slice = 1,
  cause = 1, unfilled_by = 1,
}

-- A hash as a table with its `key`, and whether it exists. Change it with `set` and `unset`.
local function read_hash(key)
  local hash, fields = {key = key}, call('HGETALL', key)
  for i = 1, #fields, 2 do
    hash[fields[i]] = TEXT_FIELDS[fields[i]] and fields[i + 1] or tonumber(fields[i + 1])
  end
  return hash, #fields > 0
end

local unsaved = {} -- by hash, the fields that have changed

local function set_field(hash, field, value)
  if hash[field] == value then return end
  hash[field] = value
  if unsaved[hash] then unsaved[hash][field] = true else unsaved[hash] = {[field] = true} end
end

-- Takes pairs of a field and its value. They are written once, when the script ends.
local function set(hash, field, value, more, ...)
  set_field(hash, field, value)
  if more then return set(hash, more, ...) end
end

local function unset(hash, field)
  hash[field] = nil
  if unsaved[hash] then unsaved[hash][field] = nil end
  call('HDEL', hash.key, field)
end

local function save(hash)
  local changes = {}
  for field in pairs(unsaved[hash] or changes) do
    changes[#changes + 1] = field
    changes[#changes + 1] = TEXT_FIELDS[field] and hash[field] or exact(hash[field])
  end
  unsaved[hash] = nil
  if #changes > 0 then call('HSET', hash.key, unpack(changes)) end
end

local function expire(hash, ms)
  save(hash)
  call('PEXPIRE', hash.key, ms)
end

local function run(script)
  local reply = script()
  for hash in pairs(unsaved) do save(hash) end
  return reply
end

local function first(key)
  local head = call('ZRANGE', key, 0, 0, 'WITHSCORES')
  return head[1], tonumber(head[2])
end
