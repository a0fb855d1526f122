-- Append claimed items to streams' buffers. They are dropped if the stream has closed or the
-- frontier was rebuilt since they were claimed; recovery then frees their claims.
-- ARGV: the epoch, then for each stream its id, depth, whether it is drained, and lines of items.

if call('GET', 'bee:epoch') ~= ARGV[1] then return end
for i = 2, #ARGV, 4 do
  local stream = stream_of(ARGV[i])
  if stream and stream.state ~= 'closed' then
    local items, claims = {}, {}
    for item in string.gmatch(ARGV[i + 3], '[^\n]+') do
      items[#items + 1] = item
      claims[#items] = string.match(item, '^%d+')
    end
    if #items > 0 then
      call('RPUSH', 'bee:buffer:' .. stream.id, unpack(items))
      call('SADD', 'bee:held:' .. stream.id, unpack(claims))
    end
    set(stream, 'depth', tonumber(ARGV[i + 1]))
    set(stream, 'drained', tonumber(ARGV[i + 2]))
    place(stream)
  end
end
