#!lua flags=allow-oom
-- Tells the gates when requests that are still in flight left, so that the next ones need not wait for their answers.
-- Arguments: requests.
-- Reply: 1.

for _, request in ipairs(args.requests) do
  local batch = find_batch(request.batch)
  local claim = batch and batch.claims == request.serial and batch.claim
  if claim and claim.gate then
    local gate = load_gate(claim.gate)
    confirm_sent(gate, claim, request.sent_ago)
    wake_other_crawls(gate, claim.gate, nil)
  end
end
return save_and_reply(1)
