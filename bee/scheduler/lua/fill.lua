-- Append claimed items to job queues' buffers. They are dropped if the job queue has closed or the
-- frontier was rebuilt since they were claimed; recovery then frees their claims.
-- ARGV: the epoch, then for each job queue its id, depth, whether it is drained, and lines of items.

if call('GET', 'bee:epoch') ~= ARGV[1] then return end
for i = 2, #ARGV, 4 do
  local job_queue = job_queue_of(ARGV[i])
  if job_queue and job_queue.state ~= 'closed' then
    local items, claims = {}, {}
    for item in string.gmatch(ARGV[i + 3], '[^\n]+') do
      items[#items + 1] = item
      claims[#items] = string.match(item, '^%d+')
    end
    if #items > 0 then
      call('RPUSH', 'bee:buffer:' .. job_queue.id, unpack(items))
      call('SADD', 'bee:claimed:' .. job_queue.id, unpack(claims))
    end
    set(job_queue, 'depth', tonumber(ARGV[i + 1]))
    set(job_queue, 'drained', tonumber(ARGV[i + 2]))
    place(job_queue)
  end
end
