#!lua flags=allow-oom
-- Commits a crawl's closing. With `only_if_called_off` it commits nothing, unless seeds have come to a crawl that
-- was about to finish: then the crawl runs on.
-- Arguments: batch, owner, error, only_if_called_off.
-- Reply: 0 if the closing is still to be committed, or else 1.

local batch, crawl = owned_batch()
if not batch then return 1 end
local record = crawl.record
if args.only_if_called_off and not (record.reopen and record.reason == 'finished') then return 0 end

end_batch(crawl, batch)
clear_old_error(crawl)
record.error = args.error or record.error
if record.reopen then update_state(crawl) else set_stopped(crawl) end
return save_and_reply(1)
