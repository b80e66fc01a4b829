#!lua
-- Moves fetched entries into a new batch, for `parse`. Their pages are ARGV[2], or already stored under its id.
-- With `last` the fetch batch ends. Without, it is waiting for a slow server, and must not keep finished pages back.
-- Arguments: batch, owner, new, indexes, serial, last, report, next_owner.
-- Reply: 1 if there is a new batch, or 0 if there is none or it must wait.
-- A `next_owner` gets what take_batch.lua replies.

if find_batch(args.new) then return 1 end
local batch, crawl = owned_batch()
if not batch or args.indexes[1] and call('HEXISTS', keys.BATCH .. batch.id, args.indexes[1]) == 0 then
  call('UNLINK', keys.DATA .. args.new)
  return 0
end
if end_if_rolled_back(crawl, batch, args.serial) then
  call('UNLINK', keys.DATA .. args.new)
  return save_and_reply(0)
end

local goes_on = #args.indexes > 0
local new
if goes_on then
  if ARGV[2] then call('SET', keys.DATA .. args.new, ARGV[2]) else call('PERSIST', keys.DATA .. args.new) end
  new = new_batch(crawl, args.new, 'parse')
  for place, index in ipairs(args.indexes) do args.indexes[place] = digits(index) end
  move_rows(batch, args.indexes, new)
  if not args.last then
    schedule_batch(crawl, new, now)
  elseif yield_slot(crawl, new) then
    goes_on = false
  else
    call('ZADD', keys.LEASES, now + UNANSWERED, new.id)
  end
end
if args.last then
  end_request(crawl, batch, args.report or {})
  end_batch(crawl, batch)
  update_state(crawl)
end
if goes_on and args.next_owner then return save_and_reply(give_batch(crawl, new, args.next_owner) or 0) end
return save_and_reply(goes_on and 1 or 0)
