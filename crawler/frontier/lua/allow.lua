#!lua
-- Lets an application's own request through a domain's gate. Returns whether it may start, and after how long:
-- a caller that `waits` may be given a start a little ahead, and one that is refused is told when to ask again.

local gate = gate_of(args.domain)
local party = join_gate(gate, args.party, args.delay, NEVER)
local opens, flight, delay, cap = gate_state(gate, args.domain, args.party, args.delay, NEVER)
party.stays = math.max(now, opens) + args.delay

local refused_until
if opens > now + (args.waits and AHEAD or 0) then
  -- Nobody tells a limiter when a crawl's request is confirmed, so it asks as if that were about to happen.
  if gate.unconfirmed then opens = math.max(gate.last + math.max(gate.gap, delay), gate.quiet or 0, now + AHEAD) end
  refused_until = opens - (args.waits and AHEAD / 2 or 0)
elseif flight >= cap or others_turn(gate, args.domain, args.party, opens) then
  refused_until = now + AHEAD / 2
end
if refused_until then
  party.waits = refused_until + GRACE
  party.stays = math.max(party.stays, party.waits)
  keep_gate(gate, party.stays)
  return done({0, refused_until - now})
end
party.waits = nil
pass_gate(gate, args.domain, args.party, math.max(now, opens), delay)
return done({1, math.max(0, opens - now)})
