#!lua
-- Moves fetched entries into a new batch, for `parse`. Their pages are already stored under its id.
-- With `last` the fetch batch ends. Without, it is waiting for a slow server, and must not keep finished pages back.
-- Returns whether there is a new batch.

if find_batch(args.new) then return 1 end
local b, c = owned_batch()
if not b or args.indexes[1] and call('HEXISTS', K.batch .. b.id, args.indexes[1]) == 0 then
  call('UNLINK', K.data .. args.new)
  return 0
end

if #args.indexes > 0 then
  local new = new_batch(c, args.new, 'parse')
  for place, index in ipairs(args.indexes) do
    call('HSET', K.batch .. new.id, place, call('HGET', K.batch .. b.id, index))
    call('HDEL', K.batch .. b.id, index)
  end
  new.size = #args.indexes
  call('PERSIST', K.data .. new.id)
  if args.last then call('ZADD', K.leases, now + UNANSWERED, new.id) else park(c, new, now) end
end
if args.last then
  release(c, b, args.report or {})
  dissolve(c, b)
  settle(c)
end
return done(#args.indexes > 0 and 1 or 0)
