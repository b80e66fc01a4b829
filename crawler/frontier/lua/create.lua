#!lua
-- Makes a crawl, unless the name has moved on from `previous`, or that one has been resumed, since the caller looked.
-- The `commands` end the filling of its inbox and spec, which the caller may have begun, under a time limit that
-- `set_running` lifts.
-- Arguments: id, name, previous, spider, terms, shards, commands.
-- Reply: 1 if the crawl was made, or else 0.

if find_crawl(args.id) then return 1 end
if (call('GET', keys.NAME .. args.name) or '') ~= args.previous then return 0 end
local previous = args.previous ~= '' and find_crawl(args.previous)
local state = previous and (previous.record.reopen or previous.record.state)
if state == 'running' or state == 'paused' then return 0 end

for _, command in ipairs(args.commands) do call(unpack(command)) end
load_record(keys.CRAWL .. args.id, nil, function() return new_crawl_record(args.name, args.spider, args.terms) end)
local crawl = find_crawl(args.id)
crawl.record.previous, crawl.record.shards = args.previous, args.shards
call('SET', keys.NAME .. args.name, args.id)
set_running(crawl)
update_state(crawl)
return save_and_reply(1)
