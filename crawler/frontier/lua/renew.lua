#!lua flags=allow-oom
-- Extends the leases that a process still holds.
-- Arguments: batches.
-- Reply: 1.

for id, owner in pairs(args.batches) do
  local batch = find_batch(id)
  if batch and batch.owner == owner then call('ZADD', keys.LEASES, now + LEASE, id) end
end
return 1
