-- Delete keys that another release wrote, unless this one's state has been begun meanwhile.
-- ARGV: that release's marker, then the keys.

if call('GET', 'bee:server') == ARGV[1] then call('UNLINK', unpack(ARGV, 2)) end
