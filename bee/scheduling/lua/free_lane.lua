-- Free a ticket's lane, and keep its item if it has one. Returns JSON: consumers to send.

local id, signal, pause, latency = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local site, delay = ARGV[5], tonumber(ARGV[6])

-- A Crawl-delay must be in force before the lane that read it is free.
if delay then set_domain(domain_of(site), 'delay', math.max(domain_of(site).delay or 0, delay)) end
local ticket = read_ticket(id)
if not ticket then return '{}' end
free_lane(ticket, signal, tonumber(pause), tonumber(latency))
if ticket.item then write_ticket(id, ticket.stream, nil, ticket.item) else close_ticket(ticket) end
return cjson.encode(summon(id .. '-'))
