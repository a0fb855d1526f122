-- Free a lease's lane, and keep its item if it has one. Returns JSON: consumers to send.

local arg = named {
  lease = 'string', signal = 'string', pause = 'number', latency = 'number',
  miss = 'number?', stale = 'number?',
  site = 'string?', delay = 'number?', -- a Crawl-delay that the request has just read
}
local id, site, delay = arg.lease, arg.site, arg.delay

-- A Crawl-delay must be in force before the lane that read it is free.
if delay then set(domain_of(site), 'delay', math.max(domain_of(site).delay or 0, delay)) end
local lease = read_lease(id)
if not lease then return '{}' end
free_lane(lease, arg)
if lease.item then write_lease(id, lease.job_queue, nil, lease.item) else close_lease(lease) end
return cjson.encode(spawn(id .. '-'))
