#!lua flags=allow-oom
-- Tells the gates when requests that are still in flight left, so that the next ones need not wait for their answers.

for _, request in ipairs(args.requests) do
  local b = find_batch(request.batch)
  local claim = b and b.claims == request.serial and b.claim
  if claim and claim.gate then
    local gate = gate_of(claim.gate)
    confirm(gate, claim, request.sent_ago)
    call_others(gate, claim.gate, nil)
  end
end
return done(1)
