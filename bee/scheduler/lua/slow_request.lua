-- A request has outlasted SLOW. Its consumer and its job queue move to their queue's slow twin, so
-- that a site which hangs holds none of the consumers that others use.
-- Returns JSON: consumers to send.

local arg = named {queue = 'string', consumer = 'string', job_queue = 'string', prefix = 'string'}

local lease_end = call('ZSCORE', 'bee:active:' .. arg.queue, arg.consumer)
if lease_end then
  call('ZREM', 'bee:active:' .. arg.queue, arg.consumer)
  call('ZREM', 'bee:busy', arg.consumer)
  call('ZADD', 'bee:active:slow.' .. arg.queue, lease_end, arg.consumer)
end
local job_queue = job_queue_of(arg.job_queue)
if job_queue and job_queue.queue then
  set(job_queue, 'cost', math.max(job_queue.cost or 0, 2 * SLOW))
  sort_by_speed(job_queue)
end
dirty[arg.queue] = true
mark_tiers_dirty()
return cjson.encode(spawn(arg.prefix))
