#!lua flags=allow-oom
-- On any other shard than the home: takes on the orders of `decide.lua`, unless it has had later ones, and then
-- receives parcels. The first orders bring the crawl to this shard.
-- Arguments: crawl, shard, version, orders, digest, options, allowed, busy_elsewhere, gap, delivered, parcels.
-- Reply: 1, or 0 if the parcels were not taken.

local options = args.options and cmsgpack.unpack(args.options)
if not find_crawl(args.crawl) then
  if not options then return 0 end
  local new = new_crawl_record(options.name, options.spider, options.terms)
  new.shard, new.shards, new.started = args.shard, options.shards, options.started
  load_record(keys.CRAWL .. args.crawl, nil, function() return new end)
end
local crawl = writable_crawl(args.crawl)
local record, relay = crawl.record, load_relay(crawl)
local orders = cmsgpack.unpack(args.orders)
local state = orders.state

local function follow_state()
  local is_live = record.state == 'running' or record.state == 'paused'
  if state == 'running' or state == 'paused' then
    -- After an error here it waits for the whole crawl to be stopped and resumed.
    if not is_live and record.reason == 'error' and record.run == orders.run then return end
    if record.state ~= state then set_running(crawl) end
    record.state = state
  else
    if is_live then begin_stop(crawl, orders.reason) end
    if record.state == 'stopped' then set_stopped(crawl) else end_unattended_batches(crawl) end
  end
end

if args.version > relay.version then
  relay.version, relay.orders, relay.gap = args.version, args.digest, args.gap
  if options then
    set_options(crawl, options.spec, options.terms)
    record.revision = options.revision
  end
  follow_state()
  record.run, record.opened, record.epoch = orders.run, orders.opened, orders.epoch
  record.marks, record.deadline = math.max(record.marks, orders.marks), orders.deadline
  record.allowed, record.waits_for_relay, record.busy_elsewhere = args.allowed, orders.holds_back, args.busy_elsewhere
  update_state(crawl)
  if state == 'stopped' and record.state == 'stopped' then
    record.expires = orders.expires
    call('ZREM', keys.AGENDA, crawl.id)
  end
  dispatch_by(crawl, now)
end
local has_room = receive_parcels(crawl, args.parcels)
trim_outboxes(crawl, args.delivered)
save_and_reply()
if state == 'stopped' then expire_outboxes(crawl) end
return has_room and 1 or 0
