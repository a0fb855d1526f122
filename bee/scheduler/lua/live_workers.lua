-- What each worker whose lease is running says of itself.

local ids = call('ZRANGE', 'bee:workers', exact(now), '+inf', 'BYSCORE')
return #ids > 0 and call('HMGET', 'bee:worker', unpack(ids)) or {}
