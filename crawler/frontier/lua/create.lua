#!lua
-- Makes a crawl, unless the name has moved on from `previous`, or that one has been resumed, since the caller looked.
-- The caller has already filled the new crawl's inbox and spec, under a time limit that `set_running` lifts.
-- Arguments: id, name, previous, spider, terms.
-- Reply: 1 if the crawl was made, or else 0.

if find_crawl(args.id) then return 1 end
if (call('GET', keys.NAME .. args.name) or '') ~= args.previous then return 0 end
local previous = args.previous ~= '' and find_crawl(args.previous)
local state = previous and (previous.record.reopen or previous.record.state)
if state == 'running' or state == 'paused' then return 0 end

load_record(keys.CRAWL .. args.id, nil, function()
  return {
    format = keys.FORMAT, name = args.name, spider = args.spider, terms = args.terms, started = now, state = 'stopped',
    previous = args.previous, revision = 1, epoch = 1, marks = 0, jobs = 0,
    origins = 0, arrivals = 0, queued = 0, open = 0, active = 0, flight = 0, reserved = 0, pages = 0, requests = 0,
    batches = 0, backlog = {open = 0, fetch = 0, parse = 0, store = 0, close = 0},
    seen = 0, round = 1, split = 0,
    items = 0, entries = 0, log_bytes = 0, trimmed_items = 0, trimmed_entries = 0,
  }
end)
local crawl = find_crawl(args.id)
call('SET', keys.NAME .. args.name, args.id)
set_running(crawl)
update_state(crawl)
return save_and_reply(1)
