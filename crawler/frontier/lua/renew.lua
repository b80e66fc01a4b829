#!lua flags=allow-oom
-- Extends the leases that a process still holds.

for id, owner in pairs(args.batches) do
  local b = find_batch(id)
  if b and b.owner == owner then call('ZADD', K.leases, now + LEASE, id) end
end
return 1
