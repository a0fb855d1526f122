-- Put an item at the head of a job queue.

local arg = named {job_queue = 'string', item = 'string'}
local job_queue = job_queue_of(arg.job_queue)
if not job_queue or job_queue.state == 'closed' then return end
call('ZADD', 'bee:later:' .. job_queue.id, 0, arg.item)
call('SADD', 'bee:claimed:' .. job_queue.id, string.match(arg.item, '^%d+'))
place(job_queue)
