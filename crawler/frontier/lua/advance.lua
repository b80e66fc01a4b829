#!lua
-- Replaces a parsed batch's pages with their results, and leaves it for `store`.

local b, c = owned_batch()
local draft = K.data .. args.owner
if not b then
  call('UNLINK', draft)
  return 0
end
if call('EXISTS', draft) == 0 then
  -- Redis lost the results, in a restart say, so the pages are parsed again.
  park(c, b, now)
  return done(0)
end
call('RENAME', draft, K.data .. b.id)
call('PERSIST', K.data .. b.id)
set_stage(c, b, 'store')
call('ZADD', K.leases, now + UNANSWERED, b.id)
return done(1)
