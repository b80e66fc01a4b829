-- A crawl's states, and the end of every script that changes something.

-- Gives all of a crawl's keys the expiry time in its record, or none.
local function apply_expiry(crawl)
  local at = crawl.record.expires
  local names, name = keys_of(crawl), keys.NAME .. crawl.record.name
  if call('GET', name) == crawl.id then names[#names + 1] = name end
  for _, key in ipairs(names) do
    if at then call('PEXPIREAT', key, at) else call('PERSIST', key) end
  end
  call('ZADD', keys.CRAWLS, at or NEVER, crawl.id)
  list_crawl(crawl)
  expire_list()
end

function set_running(crawl)
  local record = crawl.record
  -- A crawl that gets more to do just as it finishes has never stopped, so its time runs on.
  if record.state == 'stopped' or record.state == 'stopping' and record.reason ~= 'finished' then
    record.deadline = crawl.limits.max_time and now + crawl.limits.max_time
  end
  record.state = 'running'
  record.reason, record.finished, record.error, record.reopen, record.expires = nil, nil, nil, nil, nil
  apply_expiry(crawl)
  call('ZADD', keys.AGENDA, now, crawl.id)
  announce_free_slot(crawl)
end

-- Fails if the crawl is over and another of its name is not. Call it before the first write.
function check_not_superseded(crawl)
  local record = crawl.record
  if record.state == 'running' or record.state == 'paused' then return end
  local latest = find_crawl(call('GET', keys.NAME .. record.name) or crawl.id)
  if latest and latest ~= crawl and latest.record.state ~= 'stopped' then
    error(redis.error_reply('SUPERSEDED ' .. crawl.id .. ' ' .. latest.id))
  end
end

-- Lets a crawl run again, as its name's latest. One whose closing has begun stops first, and then takes the state in
-- `reopen`.
function resume_crawl(crawl)
  local record = crawl.record
  check_not_superseded(crawl)
  call('SET', keys.NAME .. record.name, crawl.id)
  if record.backlog.close > 0 then
    record.reopen = 'running'
  elseif record.state ~= 'running' then
    set_running(crawl)
  end
end

function set_stopped(crawl)
  local record = crawl.record
  record.state, record.finished, record.expires = 'stopped', now, crawl.limits.keep and now + crawl.limits.keep
  append_log(crawl, 0, '', '') -- wakes the subscribers
  call('ZREM', keys.AGENDA, crawl.id)
  withdraw(crawl)
  crawl.expiring = true
end

function begin_stop(crawl, reason)
  local record = crawl.record
  if record.state == 'running' or record.state == 'paused' then record.state, record.reason = 'stopping', reason end
end

-- Makes the batch that opens or closes the crawl.
local function start_job(crawl, stage)
  crawl.record.jobs = crawl.record.jobs + 1
  crawl.record.job = crawl.id .. '-' .. crawl.record.epoch .. '-' .. crawl.record.jobs
  schedule_batch(crawl, new_batch(crawl, crawl.record.job, stage), now)
end

local function limit_reached(record, limits)
  if record.pages >= (limits.max_pages or NEVER) then return 'max-pages' end
  if record.requests >= (limits.max_requests or NEVER) and record.backlog.fetch == 0 then return 'max-requests' end
  if now >= (record.deadline or NEVER) then return 'max-time' end
end

-- Moves the crawl on to whatever its counts call for: admitting seeds, stopping, or closing.
function update_state(crawl)
  local record, limits = crawl.record, crawl.limits
  if record.state == 'running' then
    local unread = not record.opened or call('EXISTS', crawl.prefix .. 'inbox') == 1
    if not unread and record.open == 0 and record.batches == 0 and not limits.persistent then
      begin_stop(crawl, 'finished')
    elseif limit_reached(record, limits) and (record.open > 0 or unread or limits.persistent) then
      begin_stop(crawl, limit_reached(record, limits))
    elseif unread and not record.job then
      start_job(crawl, 'open')
    end
  end
  if record.state ~= 'stopping' or record.backlog.close > 0 then return end
  if record.reopen then
    local state = record.reopen
    set_running(crawl)
    record.state = state
    return update_state(crawl)
  end
  for _, batch in ipairs(batches_of(crawl)) do
    if not batch.owner and (batch.stuck or batch.stage == 'open') then end_batch(crawl, batch) end
  end
  if record.batches > 0 then return end
  local has_hooks = limits.closes or record.spider or fleet().workers > 0
  if limits.on_finish or record.opened and has_hooks then start_job(crawl, 'close') else set_stopped(crawl) end
end

-- Ends a script: schedules domains, writes what has changed, wakes the dispatchers if need be, and returns `reply`.
function save_and_reply(reply)
  local announce, changed = false, {}
  -- Scheduling may look other crawls up, and a table must not grow while it is walked.
  for _, crawl in pairs(crawls) do changed[#changed + 1] = crawl end
  for _, crawl in ipairs(changed) do
    schedule_pending(crawl)
    write_buckets(crawl)
    local sooner = crawl.dispatch_at and call('ZADD', keys.AGENDA, 'XX', 'LT', 'CH', crawl.dispatch_at, crawl.id) == 1
    announce = announce or sooner or crawl.announce
  end
  write_records()
  for _, crawl in ipairs(changed) do
    if crawl.expiring then apply_expiry(crawl) end
  end
  if announce then call('PUBLISH', keys.WAKE, '') end
  return reply
end
