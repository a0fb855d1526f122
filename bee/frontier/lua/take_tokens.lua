-- An organisation's token bucket. Returns 0, or the milliseconds until it holds enough.
-- bee:bucket:<organisation>  hash  its tokens, and when they were counted

local arg = named {organisation = 'string', cost = 'number', size = 'number', window = 'number'}
local key, cost, size, window = 'bee:bucket:' .. arg.organisation, arg.cost, arg.size, arg.window

local bucket = call('HMGET', key, 'tokens', 'at')
local refill = bucket[2] and (now - bucket[2]) * size / window or 0
local tokens = math.min((tonumber(bucket[1]) or size) + refill, size)
if tokens < cost then return math.ceil((cost - tokens) * window / size) end
call('HSET', key, 'tokens', string.format('%.9f', tokens - cost), 'at', exact(now))
call('PEXPIRE', key, math.ceil(window))
return 0
