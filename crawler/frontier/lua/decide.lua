#!lua flags=allow-oom
-- On the home shard: moves the crawl on by what a relay has found on the `others`, and gives them their orders.
-- `seen` is this shard's report from the relay's start. With `holds_back`, parcels come faster than they are delivered.
-- Arguments: crawl, seen, others, peers, allowed, delivered, holds_back, with_options.
-- Reply: {the new version, the packed orders, the packed options if they were asked for}, or nil if another relay
-- has decided since this one began.

local crawl = writable_crawl(args.crawl)
local record, relay, others = crawl.record, load_relay(crawl), args.others
if relay.version ~= args.seen.version then return nil end
relay.version, relay.others = math.max(now, relay.version + 1), others
record.peers, record.allowed, record.waits_for_relay = args.peers, args.allowed, args.holds_back
record.busy_elsewhere = others.open > 0 or nil

if relay.posted ~= args.seen.posted or record.run ~= args.seen.run then
  others.is_idle, others.have_stopped = false, false
end
if others.error and record.run == args.seen.run and (record.state == 'running' or record.state == 'paused') then
  record.error, record.erring = others.error, nil
  begin_stop(crawl, 'error')
end
local is_idle = others.is_idle and record.open == 0 or nil
if is_idle and not record.is_idle and record.state == 'running' and crawl.limits.persistent and not record.job then
  -- Only a worker that has the spider can send `spider_idle`, which it does when it commits this empty batch.
  start_job(crawl, 'open')
  find_batch(record.job).announces_idle = true
end
record.is_idle = is_idle
update_state(crawl, others)
trim_outboxes(crawl, args.delivered)
if record.state == 'running' then dispatch_by(crawl, now) end

local orders = cmsgpack.pack({
  state = record.state, reason = record.reason, run = record.run, opened = record.opened, epoch = record.epoch,
  marks = record.marks, deadline = record.deadline, expires = record.expires,
  holds_back = record.log_full or record.redis_full or args.holds_back,
})
local options
if args.with_options then
  options = {name = record.name, spider = record.spider, started = record.started, shards = record.shards, spec = {}}
  options.terms, options.revision = record.terms, record.revision
  local fields = crawl.limits.overrides and call('HGETALL', crawl.prefix .. 'spec') or {}
  for i = 1, #fields, 2 do options.spec[fields[i]] = fields[i]:sub(1, 6) == 'terms ' and fields[i + 1] or nil end
end
save_and_reply()
if record.state == 'stopped' then expire_outboxes(crawl) end
if record.state == 'stopped' and record.reason == 'finished' then call('UNLINK', crawl.prefix .. 'logged') end
return {relay.version, orders, options and cmsgpack.pack(options)}
