#!lua
-- Gives a turn to a request that a page makes of its own domain while a browser draws it. Such a request obeys a
-- Retry-After and the adapted pace, but not the delay. It may also report `quiet`, a pause that the domain asks for.
-- Arguments: domain, adapts, reserves, quiet.
-- Reply: {the wait, 1 if that start is reserved, 1 if the pace caps the requests in flight}.

local gate = load_gate(args.domain)
obey_retry_after(gate, args.quiet)
local pace = args.adapts and gate.pace or NOTHING
local paused_until, is_capped = math.max(gate.quiet or 0, pace.opens or 0), pace.cap and 1 or 0
if paused_until > now or not args.reserves or (pace.delay or 0) == 0 then
  return save_and_reply({math.max(0, paused_until - now), 0, is_capped})
end
gate.last = math.max(now, gate.last + pace.delay)
keep_gate_until(gate, gate.last)
return save_and_reply({gate.last - now, 1, is_capped})
