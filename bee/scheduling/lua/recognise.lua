-- A Redis that restarted from a snapshot knows nothing of requests started since. Close the
-- gate, as a flush would have. ARGV[1] is the server's run id.

local known = call('SET', 'bee:server', ARGV[1], 'GET')
if known and known ~= ARGV[1] then
  call('DEL', 'bee:gate', 'bee:workers', 'bee:worker', 'bee:keeper')
end
