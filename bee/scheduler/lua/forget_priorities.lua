-- Drop written priorities from bee:priorities, unless they have risen again since they were read.
-- ARGV: pairs of a member and the priority that was written.

for i = 1, #ARGV, 2 do
  local score = tonumber(call('ZSCORE', 'bee:priorities', ARGV[i]))
  if score and score <= tonumber(ARGV[i + 1]) then call('ZREM', 'bee:priorities', ARGV[i]) end
end
