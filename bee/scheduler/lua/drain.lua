-- Take back a job queue's waiting items, as results that return their claims.

local job_queue = job_queue_of(ARGV[1])
if not job_queue or not job_queue.queue then return end
local buffer, later = 'bee:buffer:' .. job_queue.id, 'bee:later:' .. job_queue.id
for _, items in ipairs({call('LRANGE', buffer, 0, -1), call('ZRANGE', later, 0, -1)}) do
  for _, item in ipairs(items) do
    call('XADD', 'bee:outbox', '*', 'job_queue', job_queue.id, 'returned', item)
  end
end
call('DEL', buffer, later)
place(job_queue)
