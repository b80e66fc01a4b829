#!lua
-- Leaves a batch its first `keep` entries, and moves the rest to a new batch in the same stage, whose data is already
-- stored under its id.
-- Arguments: batch, owner, keep, new.
-- Reply: 1, or 0 if the batch is lost.

local batch, crawl = owned_batch()
if not batch then
  if not find_batch(args.new) then call('UNLINK', keys.DATA .. args.new) end
  return 0
end
if batch.size <= args.keep then return 1 end

local rest = new_batch(crawl, args.new, batch.stage)
move_rows(batch, indexes_from(args.keep + 1, batch.size), rest)
for page, strikes in pairs(batch.strikes or {}) do
  if tonumber(page) >= args.keep then
    rest.strikes = rest.strikes or {}
    rest.strikes[tostring(page - args.keep)] = strikes
  end
end
rest.faults, batch.size = batch.faults, args.keep
-- The pipelines make its items larger, so it waits for room as parsing does.
rest.may_swell = batch.stage == 'store' or nil
call('PERSIST', keys.DATA .. rest.id)
schedule_batch(crawl, rest, now)
return save_and_reply(1)
