-- Have a stream start no request for a while.

local arg = named {stream = 'string', ms = 'number'}
local stream = stream_of(arg.stream)
if not stream or not stream.queue then return end
set(stream, 'stalled_until', now + arg.ms)
place(stream)
