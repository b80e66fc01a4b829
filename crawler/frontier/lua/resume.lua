#!lua
-- Lets a paused or stopped crawl run. One that finished, or is at a limit other than time, has nothing to go on with.
-- Arguments: crawl.
-- Reply: 1.

local crawl = writable_crawl(args.crawl)
local record, limits = crawl.record, crawl.limits
local others = not is_alone(crawl) and load_relay(crawl).others or NO_OTHERS
local at_limit = record.pages + others.pages >= (limits.max_pages or NEVER)
  or record.requests + others.requests >= (limits.max_requests or NEVER)
if record.state == 'paused' or record.reopen or record.reason ~= 'finished' and not at_limit then
  resume_crawl(crawl)
  update_state(crawl)
end
return save_and_reply(1)
