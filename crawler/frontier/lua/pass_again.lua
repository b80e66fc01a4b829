#!lua
-- For a slot that makes a further request within its lease. First it tells the gate of its last start there, if any:
-- when that request left, and what its Retry-After asked for. With a `delay`, it then asks for another start.
-- Arguments: crawl, domain, last, sent_ago, quiet, delay.
-- Reply: {the start, the wait before it}, or {0, the wait before it asks again}.

local RESERVED_AHEAD = 1000 -- further ahead than any lease, or a busy crawl would leave it no turn

local gate = load_gate(args.domain)
if args.last then confirm_sent(gate, {start = args.last}, args.sent_ago) end
obey_retry_after(gate, args.quiet)
if not args.delay then
  wake_other_crawls(gate, args.domain, nil)
  return save_and_reply({0, 0})
end
if not gate.parties[args.crawl] then join_gate(gate, args.crawl, args.delay, NEVER) end
local opens, flight, delay = gate_state(gate, args.domain, args.crawl, args.delay, NEVER)
if gate.unconfirmed and flight > 0 then return save_and_reply({0, LEAD}) end
local start = math.max(now, opens, gate.pace and gate.pace.opens or 0)
if start > now + RESERVED_AHEAD then return save_and_reply({0, start - now - RESERVED_AHEAD}) end
pass_gate(gate, args.domain, args.crawl, start, delay)
if delay > 0 then gate.unconfirmed = start + UNCONFIRMED end
return save_and_reply({start, start - now})
