#!lua
-- Replaces a parsed batch's pages with their results, and leaves it for `store`.
-- Arguments: batch, owner.
-- Reply: 1, or 0 if the batch or its results are lost.

local batch, crawl = owned_batch()
local draft = keys.DATA .. args.owner
if not batch then
  call('UNLINK', draft)
  return 0
end
if call('EXISTS', draft) == 0 then
  -- Redis lost the results, in a restart say, so the pages are parsed again.
  schedule_batch(crawl, batch, now)
  return save_and_reply(0)
end
call('RENAME', draft, keys.DATA .. batch.id)
call('PERSIST', keys.DATA .. batch.id)
set_stage(crawl, batch, 'store')
call('ZADD', keys.LEASES, now + UNANSWERED, batch.id)
return save_and_reply(1)
