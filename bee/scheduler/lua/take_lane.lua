-- A lane for a request that is not the job queue's next item: a sitemap on another host, or a
-- resource of an open browser page. Returns JSON: {epoch} when granted, {wait} in
-- milliseconds, or {} when the job queue may start nothing now.

local arg = named {lease = 'string', job_queue = 'string', domain = 'string', lease_ms = 'number'}
local lease, job_queue_id, name = arg.lease, arg.job_queue, arg.domain
local POLL = 20

local job_queue, epoch = job_queue_of(job_queue_id), call('GET', 'bee:epoch')
if not epoch or not job_queue or job_queue.state ~= 'open' or is_preempted(job_queue.queue) then
  return '{}'
end
local domain = domain_of(name)
local judge = job_queue
if name ~= job_queue.domain then
  -- What a job may do to its own site, it may not do to a stranger's.
  judge = {lanes = math.min(job_queue.lanes, 3), cooldown = math.max(job_queue.cooldown, 200), polite = 1, org = job_queue.org}
end
local at = lane_time(judge, domain)
at = at and math.max(at, health_time(judge, domain))
if not at or at > now then return cjson.encode({wait = at and at - now or POLL}) end
occupy_lane(domain)
note_request(job_queue, domain)
write_lease(lease, job_queue_id, name)
call('ZADD', 'bee:leases', exact(now + arg.lease_ms), lease)
return cjson.encode({epoch = epoch})
