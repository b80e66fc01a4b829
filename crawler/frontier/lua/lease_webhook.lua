#!lua flags=allow-oom
-- Takes a webhook that is due, and puts it off for `lease`, so that it is tried again if its worker dies.
-- One waits until its crawl's closing is committed: the receiver must find the crawl stopped.
-- Arguments: lease.
-- Reply: the packed event and the time, or nil.

for _, id in ipairs(call('ZRANGE', keys.WEBHOOKS, '-inf', digits(now), 'BYSCORE', 'LIMIT', 0, 100)) do
  local event, crawl = call('GET', keys.WEBHOOK .. id), find_crawl(id:match('^%w+'))
  if not event then
    call('ZREM', keys.WEBHOOKS, id)
  elseif not (crawl and crawl.record.job == id) then
    call('ZADD', keys.WEBHOOKS, digits(now + args.lease), id)
    return {event, now}
  end
end
return nil
