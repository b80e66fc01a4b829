#!lua flags=allow-oom
-- Records that a worker lives, or with no `worker` that it has left, and keeps the fleet's totals current.
-- Arguments: name, worker, changed, shard, shards.
-- Reply: 1.

if args.worker then
  args.worker.seen = now
  call('HSET', keys.WORKERS, args.name, cmsgpack.pack(args.worker))
else
  call('HDEL', keys.WORKERS, args.name)
end

local before = fleet()
if args.changed or (before.counted or 0) + 900 <= now then
  local total = {counted = now, workers = 0, slots = 0, queues = 0, spiders = {}, pinned = {}, apart = {}}
  total.served = {} -- '<pinned domain> <spider>'; for the domains that are pinned to nobody, ' <spider>'
  local workers, worker_counts, general, names = call('HGETALL', keys.WORKERS), {}, {}, {}
  for i = 1, #workers, 2 do
    local worker = cmsgpack.unpack(workers[i + 1])
    if worker.seen + SILENCE < now then
      call('HDEL', keys.WORKERS, workers[i])
    else
      names[#names + 1] = workers[i]
      total.workers, total.queues = #names, math.max(total.queues, math.floor(worker.max_queues / args.shards))
      if worker.general then total.slots = total.slots + worker.concurrency end
      for _, name in ipairs(worker.spiders) do
        total.spiders[name] = (total.spiders[name] or 0) + worker.concurrency
        worker_counts[name], general[name] = (worker_counts[name] or 0) + 1, general[name] or worker.general
        total.served[' ' .. name] = general[name] or nil
        for _, domain in ipairs(worker.pinned) do total.served[domain .. ' ' .. name] = true end
      end
      for _, name in ipairs(worker.pinned) do total.pinned[name] = (total.pinned[name] or 0) + worker.concurrency end
    end
  end
  -- The spiders whose messages need a queue of their own, or they would go from one wrong worker to the next.
  for name, count in pairs(worker_counts) do total.apart[name] = general[name] and count < total.workers or nil end
  -- Any crawl may have been waiting for this spider, and one at rest is seldom looked at.
  for pair in pairs(total.served) do
    if not (before.served or {})[pair] then
      call('ZUNIONSTORE', keys.AGENDA, 1, keys.AGENDA, 'WEIGHTS', 0)
      break
    end
  end
  local queues = call('HGETALL', keys.QUEUES)
  for i = 1, #queues, 2 do
    if not total.pinned[queues[i]] and not has_work_on(queues[i + 1], queues[i]) then
      call('HDEL', keys.QUEUES, queues[i])
    end
  end
  for domain in pairs(total.pinned) do call('HSETNX', keys.QUEUES, domain, '') end
  call('PEXPIRE', keys.QUEUES, SILENCE)
  total.queues_taken = call('HLEN', keys.QUEUES) >= total.queues or nil

  if total.workers > 0 then
    -- Two workers dispatch at once when there is work, so that the cost does not grow with the fleet.
    table.sort(names)
    total.dispatchers = {names[2 * args.shard % #names + 1], names[(2 * args.shard + 1) % #names + 1]}
    call('SET', keys.FLEET, cmsgpack.pack(total), 'PX', SILENCE)
  else
    call('DEL', keys.FLEET)
  end
end
call('PEXPIRE', keys.WORKERS, SILENCE)

if args.changed then
  for _, id in ipairs(call('ZRANGE', keys.AGENDA, 0, 99)) do call('ZADD', keys.AGENDA, 'LT', now, id) end
end
return 1
