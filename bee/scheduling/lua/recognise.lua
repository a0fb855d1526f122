-- A Redis that restarted from a snapshot knows nothing of requests started since. Close the
-- gate, as a flush would have. ARGV: the marker that was found dead, or '', and a new one.

local known = call('GET', 'bee:server') or ''
if known ~= ARGV[1] then return end -- someone else was first
call('SET', 'bee:server', ARGV[2])
if known ~= '' then call('DEL', 'bee:gate', 'bee:workers', 'bee:worker', 'bee:keeper') end
