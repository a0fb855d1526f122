-- A lane for a request that is not the stream's next item: a sitemap on another host, or a
-- resource of an open browser page. Returns JSON: {epoch} when granted, {wait} in
-- milliseconds, or {} when the stream may start nothing now.

local arg = named {lease = 'string', stream = 'string', domain = 'string', lease_ms = 'number'}
local lease, stream_id, name = arg.lease, arg.stream, arg.domain
local POLL = 20

local stream, epoch = stream_of(stream_id), call('GET', 'bee:epoch')
if not epoch or not stream or stream.state ~= 'open' or is_held_back(stream.queue) then
  return '{}'
end
local domain = domain_of(name)
local judge = stream
if name ~= stream.domain then
  -- What a job may do to its own site, it may not do to a stranger's.
  judge = {lanes = math.min(stream.lanes, 3), rest = math.max(stream.rest, 200), polite = 1, org = stream.org}
end
local at = lane_time(judge, domain)
at = at and math.max(at, health_time(judge, domain))
if not at or at > now then return cjson.encode({wait = at and at - now or POLL}) end
occupy_lane(domain)
note_request(stream, domain)
write_lease(lease, stream_id, name)
call('ZADD', 'bee:leases', exact(now + arg.lease_ms), lease)
return cjson.encode({epoch = epoch})
