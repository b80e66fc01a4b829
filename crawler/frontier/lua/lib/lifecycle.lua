-- A crawl's states, and the end of every script that changes something.

-- Gives all of a crawl's keys the expiry time in its record, or none.
local function apply_expiry(crawl)
  local at = crawl.record.expires
  local names, name = keys_of(crawl), keys.NAME .. crawl.record.name
  if call('GET', name) == crawl.id then names[#names + 1] = name end
  for _, key in ipairs(names) do
    if at then call('PEXPIREAT', key, at) else call('PERSIST', key) end
  end
  if not is_home(crawl) then return end
  call('ZADD', keys.CRAWLS, at or NEVER, crawl.id)
  list_crawl(crawl)
  expire_list()
end

-- Returns the record of a crawl that has nothing yet.
function new_crawl_record(name, spider, limits)
  return {
    format = keys.FORMAT, name = name, spider = spider, terms = limits, started = now, state = 'stopped',
    revision = 1, epoch = 1, marks = 0, jobs = 0,
    origins = 0, arrivals = 0, queued = 0, open = 0, active = 0, flight = 0, reserved = 0, pages = 0, requests = 0,
    batches = 0, backlog = {open = 0, fetch = 0, parse = 0, store = 0, close = 0},
    seen = 0, round = 1, split = 0,
    items = 0, entries = 0, log_bytes = 0, trimmed_items = 0, trimmed_entries = 0,
  }
end

-- Replaces a crawl's options, and the limits that follow from them.
function set_options(crawl, spec, limits)
  for _, field in ipairs(call('HKEYS', crawl.prefix .. 'spec')) do
    if field:sub(1, 6) == 'terms ' then call('HDEL', crawl.prefix .. 'spec', field) end
  end
  for field, value in pairs(spec) do call('HSET', crawl.prefix .. 'spec', field, value) end
  crawl.record.terms, crawl.limits = limits, limits
  -- A shorter delay must not wait out the longer one. Domains further down the list catch up as they fall due.
  for _, index in ipairs(DOMAIN_INDEXES) do
    for _, domain in ipairs(call('ZRANGE', crawl.prefix .. index, -200, -1)) do reschedule(crawl, domain) end
  end
  dispatch_by(crawl, now)
  crawl.expiring = crawl.record.expires -- scheduling may make a key
end

function set_running(crawl)
  local record = crawl.record
  -- A crawl that gets more to do just as it finishes has never stopped, so its time runs on.
  if record.state == 'stopped' or record.state == 'stopping' and record.reason ~= 'finished' then
    record.deadline = crawl.limits.max_time and now + crawl.limits.max_time
  end
  record.state, record.run = 'running', record.shards and math.max(now, (record.run or 0) + 1)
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
  if is_home(crawl) then
    append_log(crawl, 0, '', '') -- wakes the subscribers
    call('ZREM', keys.AGENDA, crawl.id)
  else
    -- A dispatcher is to ask for a relay. Once the home shard has closed the crawl, it says when that expires.
    dispatch_by(crawl, now)
    record.expires = record.expires and record.expires + 3600000
  end
  withdraw(crawl)
  crawl.expiring = true
end

function begin_stop(crawl, reason)
  local record = crawl.record
  if record.state == 'running' or record.state == 'paused' then record.state, record.reason = 'stopping', reason end
end

-- With no worker left to finish a stopping crawl's batches, their entries go back to the frontier at once.
function end_unattended_batches(crawl)
  if fleet().workers > 0 then return end
  for _, batch in ipairs(batches_of(crawl)) do end_batch(crawl, batch) end
end

-- Makes the batch that opens or closes the crawl.
function start_job(crawl, stage)
  crawl.record.jobs = crawl.record.jobs + 1
  crawl.record.job = crawl.id .. '-' .. crawl.record.epoch .. '-' .. crawl.record.jobs
  schedule_batch(crawl, new_batch(crawl, crawl.record.job, stage), now)
end

local function limit_reached(record, limits, others)
  if record.pages + others.pages >= (limits.max_pages or NEVER) then return 'max-pages' end
  local is_fetching = record.backlog.fetch + others.fetching > 0
  if record.requests + others.requests >= (limits.max_requests or NEVER) and not is_fetching then
    return 'max-requests'
  end
  if now >= (record.deadline or NEVER) then return 'max-time' end
end

local function update_running(crawl, others)
  local record, limits = crawl.record, crawl.limits
  local unread = not record.opened or call('EXISTS', crawl.prefix .. 'inbox') == 1
  local has_more = unread or limits.persistent or record.open > 0
  local limit = others and limit_reached(record, limits, others)
  if others and others.is_idle and not has_more and record.batches == 0 then
    begin_stop(crawl, 'finished')
  elseif limit and (has_more or others.open > 0) then
    begin_stop(crawl, limit)
  elseif unread and not record.job then
    start_job(crawl, 'open')
  end
end

-- Moves the crawl on to whatever its counts call for: admitting seeds, stopping, or closing. One that is spread over
-- several shards can end only when a relay has brought word of the `others` to its home shard.
function update_state(crawl, others)
  local record, limits = crawl.record, crawl.limits
  others = others or is_alone(crawl) and NO_OTHERS
  if record.state == 'running' and is_home(crawl) then update_running(crawl, others) end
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
  if not is_home(crawl) then return set_stopped(crawl) end
  if not (others and others.have_stopped) then return end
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
    if crawl.posts then write_outboxes(crawl) end
    local sooner = crawl.dispatch_at
      and call('ZADD', keys.AGENDA, 'XX', 'LT', 'CH', digits(crawl.dispatch_at), crawl.id) == 1
    announce = announce or crawl.announce or sooner and not crawl.is_quiet
  end
  write_records()
  for _, crawl in ipairs(changed) do
    if crawl.expiring then apply_expiry(crawl) end
  end
  -- On a cluster, which is what gives a script two keys, PUBLISH would reach every node.
  if announce then call(KEYS[2] and 'SPUBLISH' or 'PUBLISH', keys.WAKE, '') end
  return reply
end
