-- Append claimed items to a stream's buffer. They are dropped if the stream has closed or the
-- frontier was rebuilt since they were claimed; recovery then frees their claims.

local id, epoch, depth, drained = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])

local stream = stream_of(id)
if not stream or stream.state == 'closed' or call('GET', 'bee:gate') ~= epoch then return end
local items, claims = {}, {}
for item in string.gmatch(ARGV[5], '[^\n]+') do
  items[#items + 1] = item
  claims[#items] = string.match(item, '^%d+')
end
if #items > 0 then
  call('RPUSH', 'bee:buffer:' .. id, unpack(items))
  call('SADD', 'bee:held:' .. id, unpack(claims))
end
set_stream(stream, 'depth', depth)
set_stream(stream, 'drained', drained)
place(stream)
