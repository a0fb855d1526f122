-- Take back a stream's waiting items, as results that return their claims.

local stream = stream_of(ARGV[1])
if not stream or not stream.queue then return end
local buffer, later = 'bee:buffer:' .. stream.id, 'bee:later:' .. stream.id
for _, items in ipairs({call('LRANGE', buffer, 0, -1), call('ZRANGE', later, 0, -1)}) do
  for _, item in ipairs(items) do
    call('XADD', 'bee:outbox', '*', 'stream', stream.id, 'returned', item)
  end
end
call('DEL', buffer, later)
place(stream)
