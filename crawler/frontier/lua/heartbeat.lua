#!lua flags=allow-oom
-- Records that a worker lives, or with no `worker` that it has left, and keeps the fleet's totals current.

if args.worker then
  args.worker.seen = now
  call('HSET', K.workers, args.name, cmsgpack.pack(args.worker))
else
  call('HDEL', K.workers, args.name)
end

local before = fleet()
if args.changed or (before.counted or 0) + 900 <= now then
  local total = {counted = now, workers = 0, slots = 0, queues = 0, spiders = {}, pinned = {}, apart = {}}
  total.served = {} -- '<pinned domain> <spider>'; for the domains that are pinned to nobody, ' <spider>'
  local workers, having, general = call('HGETALL', K.workers), {}, {}
  for i = 1, #workers, 2 do
    local worker = cmsgpack.unpack(workers[i + 1])
    if worker.seen + SILENCE < now then
      call('HDEL', K.workers, workers[i])
    else
      total.workers, total.queues = total.workers + 1, math.max(total.queues, worker.max_queues)
      if worker.general then total.slots = total.slots + worker.concurrency end
      for _, name in ipairs(worker.spiders) do
        total.spiders[name] = (total.spiders[name] or 0) + worker.concurrency
        having[name], general[name] = (having[name] or 0) + 1, general[name] or worker.general
        total.served[' ' .. name] = general[name] or nil
        for _, domain in ipairs(worker.pinned) do total.served[domain .. ' ' .. name] = true end
      end
      for _, name in ipairs(worker.pinned) do total.pinned[name] = (total.pinned[name] or 0) + worker.concurrency end
    end
  end
  -- The spiders whose messages need a queue of their own, or they would go from one wrong worker to the next.
  for name, count in pairs(having) do total.apart[name] = general[name] and count < total.workers or nil end
  if total.workers > 0 then call('SET', K.fleet, cmsgpack.pack(total), 'PX', SILENCE) else call('DEL', K.fleet) end

  local queues = call('HGETALL', K.queues)
  for i = 1, #queues, 2 do
    if not total.pinned[queues[i]] and not has_work_on(queues[i + 1], queues[i]) then
      call('HDEL', K.queues, queues[i])
    end
  end
  for domain in pairs(total.pinned) do call('HSETNX', K.queues, domain, '') end
  call('PEXPIRE', K.queues, SILENCE)
end
call('PEXPIRE', K.workers, SILENCE)

if args.changed then
  for _, id in ipairs(call('ZRANGE', K.agenda, 0, 99)) do call('ZADD', K.agenda, 'LT', now, id) end
end
return 1
