-- A lane for a request that is not the stream's next item: a sitemap on another host, or a
-- resource of an open browser page. Returns JSON: {epoch} when granted, {wait} in
-- milliseconds, or {} when the stream may start nothing now.

local ticket, stream_id, name, lease = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local POLL = 20

local stream, epoch = stream_of(stream_id), call('GET', 'bee:gate')
if not epoch or not stream or stream.state ~= 'open' or is_held_back(stream.queue) then
  return '{}'
end
local domain = domain_of(name)
local judge = stream
if name ~= stream.domain then
  -- What a job may do to its own site, it may not do to a stranger's.
  judge = {lanes = math.min(stream.lanes, 3), rest = math.max(stream.rest, 200), polite = 1}
end
local at = lane_time(judge, domain)
if not at or at > now then return cjson.encode({wait = at and at - now or POLL}) end
occupy_lane(domain)
write_ticket(ticket, stream_id, name)
call('ZADD', 'bee:tickets', exact(now + lease), ticket)
return cjson.encode({epoch = epoch})
