#!lua
-- Replaces a parsed batch's pages with their results, and leaves it for `store`. The results are ARGV[2], or already
-- stored under the owner's id.
-- Arguments: batch, owner, keeps.
-- Reply: 1, or 0 if the batch or its results are lost. An owner that `keeps` it gets what take_batch.lua replies, or 1.

local batch, crawl = owned_batch()
local draft = keys.DATA .. args.owner
if not batch then
  call('UNLINK', draft)
  return 0
end
if ARGV[2] then
  call('SET', keys.DATA .. batch.id, ARGV[2])
elseif call('EXISTS', draft) == 1 then
  call('RENAME', draft, keys.DATA .. batch.id)
  call('PERSIST', keys.DATA .. batch.id)
else
  -- Redis lost the results, in a restart say, so the pages are parsed again.
  schedule_batch(crawl, batch, now)
  return save_and_reply(0)
end
set_stage(crawl, batch, 'store')
call('ZADD', keys.LEASES, now + UNANSWERED, batch.id)
return save_and_reply(args.keeps and give_batch(crawl, batch, args.owner) or 1)
