-- Drop written raises from bee:raises, unless they have risen again since they were read.
-- ARGV: pairs of a member and the priority that was written.

for i = 1, #ARGV, 2 do
  local score = tonumber(call('ZSCORE', 'bee:raises', ARGV[i]))
  if score and score <= tonumber(ARGV[i + 1]) then call('ZREM', 'bee:raises', ARGV[i]) end
end
