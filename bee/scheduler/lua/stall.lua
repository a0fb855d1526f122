-- Have a job queue start no request for a while.

local arg = named {job_queue = 'string', ms = 'number'}
local job_queue = job_queue_of(arg.job_queue)
if not job_queue or not job_queue.queue then return end
set(job_queue, 'stalled_until', now + arg.ms)
place(job_queue)
