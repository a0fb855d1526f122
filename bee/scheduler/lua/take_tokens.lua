-- A token bucket: an organisation's, or that of a vendor's API. Returns 0, or the milliseconds until it holds enough.
-- bee:bucket:<name>         hash    its tokens, and when they were counted
-- bee:bucket:<name>:closed  string  while it exists, the bucket gives nothing

local arg = named {name = 'string', cost = 'number', size = 'number', window = 'number'}
local key, cost, size, window = 'bee:bucket:' .. arg.name, arg.cost, arg.size, arg.window

local closed_for = call('PTTL', key .. ':closed')
if closed_for > 0 then return closed_for end

local bucket = call('HMGET', key, 'tokens', 'at')
local refill = bucket[2] and (now - bucket[2]) * size / window or 0
local tokens = math.min((tonumber(bucket[1]) or size) + refill, size)
if tokens < cost then return math.ceil((cost - tokens) * window / size) end
call('HSET', key, 'tokens', string.format('%.9f', tokens - cost), 'at', exact(now))
call('PEXPIRE', key, math.ceil(window))
return 0
