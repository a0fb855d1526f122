-- A request has outlasted SLOW. Its consumer and its stream move to their queue's slow twin, so
-- that a site which hangs holds none of the consumers that others use.
-- Returns JSON: consumers to send.

local arg = named {queue = 'string', consumer = 'string', stream = 'string', prefix = 'string'}

local lease_end = call('ZSCORE', 'bee:active:' .. arg.queue, arg.consumer)
if lease_end then
  call('ZREM', 'bee:active:' .. arg.queue, arg.consumer)
  call('ZREM', 'bee:busy', arg.consumer)
  call('ZADD', 'bee:active:slow.' .. arg.queue, lease_end, arg.consumer)
end
local stream = stream_of(arg.stream)
if stream and stream.queue then
  set(stream, 'cost', math.max(stream.cost or 0, 2 * SLOW))
  sort_by_speed(stream)
end
dirty[arg.queue] = true
mark_tiers_dirty()
return cjson.encode(spawn(arg.prefix))
