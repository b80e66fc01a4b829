#!lua
-- Lets an application's own request through a domain's gate. A caller that `waits` may get a start a little ahead.
-- Arguments: domain, party, delay, waits.
-- Reply: {1, the wait before it starts} or {0, the wait before it asks again}.

local gate = load_gate(args.domain)
local party = join_gate(gate, args.party, args.delay, NEVER)
local opens, flight, delay, cap = gate_state(gate, args.domain, args.party, args.delay, NEVER)
party.stays = math.max(now, opens) + args.delay

local refused_until
if opens > now + (args.waits and AHEAD or 0) then
  -- Nobody tells a limiter when a crawl's request is confirmed, so it asks as if that were about to happen.
  if gate.unconfirmed then opens = math.max(gate.last + math.max(gate.gap, delay), gate.quiet or 0, now + AHEAD) end
  refused_until = opens - (args.waits and AHEAD / 2 or 0)
elseif flight >= cap or wait_for_turn(gate, args.domain, args.party, opens) then
  refused_until = now + AHEAD / 2
end
if refused_until then
  party.waits = refused_until + GRACE
  party.stays = math.max(party.stays, party.waits)
  keep_gate_until(gate, party.stays)
  return save_and_reply({0, refused_until - now})
end
party.waits = nil
pass_gate(gate, args.domain, args.party, math.max(now, opens), delay)
return save_and_reply({1, math.max(0, opens - now)})
