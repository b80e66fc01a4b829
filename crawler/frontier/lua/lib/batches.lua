-- A batch is in one stage: open, fetch, parse, store or close. It has an `owner` while a worker holds it.

LEASE = 10000
UNANSWERED = 5000 -- a ticket or a chain's message that nobody took in this time counts as lost
FETCH_STRIKES = 4
local ROBOTS_LIFE = 86400000

function find_batch(id)
  local batch = load_record(keys.BATCH .. id, 'record')
  return batch and not batch.gone and batch or nil
end

function set_stage(crawl, batch, stage)
  local backlog = crawl.record.backlog
  count_bytes(crawl, batch, stage)
  if batch.stage then backlog[batch.stage] = backlog[batch.stage] - 1 end
  if stage then backlog[stage] = backlog[stage] + 1 end
  batch.stage, batch.owner, batch.faults, batch.strikes, batch.at, batch.errors = stage, nil, nil, nil, nil, nil
end

function new_batch(crawl, id, stage)
  local batch = load_record(keys.BATCH .. id, 'record', function() return {id = id, crawl = crawl.id, size = 0} end)
  set_stage(crawl, batch, stage)
  call('SADD', crawl.prefix .. 'batches', id)
  crawl.record.batches = crawl.record.batches + 1
  return batch
end

-- Takes a batch from its owner, and has a dispatcher send a message for it at the time `at`.
function schedule_batch(crawl, batch, at)
  batch.owner = nil
  call('ZREM', keys.LEASES, batch.id)
  call('ZADD', crawl.prefix .. 'parked', at, batch.id)
  dispatch_by(crawl, at)
end

-- Makes a worker the batch's owner, and returns a packed `BatchState`; or nil if it must wait for room in Redis.
function give_batch(crawl, batch, owner)
  if not batch.owner and not claim_room(crawl, batch) then return nil end
  batch.owner, batch.stuck = owner, nil
  call('ZREM', crawl.prefix .. 'parked', batch.id)
  call('ZADD', keys.LEASES, now + LEASE, batch.id)
  local record = crawl.record
  return cmsgpack.pack({
    crawl = crawl.id, revision = record.revision, epoch = record.epoch, marks = record.marks, opened = record.opened,
    reason = record.reason, faults = batch.faults, strikes = batch.strikes, errors = batch.errors, size = batch.size,
  })
end

function announce_free_slot(crawl)
  dispatch_by(crawl, now)
  crawl.announce = true
end

-- Returns the rows of a batch that have these indexes, with false for one that it no longer has.
function read_rows(batch, indexes)
  return indexes[1] and call('HMGET', keys.BATCH .. batch.id, unpack(indexes)) or {}
end

function indexes_from(first, last)
  local indexes = {}
  for index = first, last do indexes[index - first + 1] = digits(index) end
  return indexes
end

-- Makes some of a batch's entries those of a new one.
function move_rows(batch, indexes, new)
  local rows = {}
  for place, row in ipairs(read_rows(batch, indexes)) do rows[2 * place - 1], rows[2 * place] = digits(place), row end
  call_with('HSET', keys.BATCH .. new.id, rows)
  call_with('HDEL', keys.BATCH .. batch.id, indexes)
  new.size = #indexes
end

-- Removes an entry from its batch, and gives back its reservation against max_pages.
function take_row(crawl, batch, index)
  local row = call('HGET', keys.BATCH .. batch.id, index)
  if not row then return nil end
  call('HDEL', keys.BATCH .. batch.id, index)
  crawl.record.reserved = crawl.record.reserved - 1
  return read_row(row)
end

-- Makes every entry that the origin has now fail with this reason when it is leased, without a request.
function fail_queued(crawl, origin_record, reason, message, attempts)
  origin_record.doom = {through = crawl.record.arrivals, reason = reason, message = message, attempts = attempts}
end

-- Each new copy of robots.txt clears some expired ones away, so that a long, broad crawl keeps about a day's worth.
local function drop_expired_robots(crawl)
  if now < crawl.record.started + ROBOTS_LIFE then return end
  for _, origin in ipairs(call('HRANDFIELD', crawl.prefix .. 'robots', 4)) do
    local expires = load_record(crawl.prefix .. 'origins', origin).robots_until or 0
    if expires < now then call('HDEL', crawl.prefix .. 'robots', origin) end
  end
end

-- Records how a request for robots.txt ended: with rules, with another request to make, or with a failure.
local function finish_robots(crawl, claim, result)
  local origin_record = load_origin(crawl, claim.domain, claim.origin)
  origin_record.job.busy = nil
  if result.body then
    drop_expired_robots(crawl)
    call('HSET', crawl.prefix .. 'robots', claim.origin, result.body)
    origin_record.job, origin_record.no_rules = nil, result.body == '' or nil
    origin_record.crawl_delay, origin_record.robots_until = result.delay > 0 and result.delay or nil, now + ROBOTS_LIFE
  elseif result.next then
    origin_record.job = result.next
    origin_record.job.due = now + (result.next.wait or 0)
  elseif result.failure then
    origin_record.job = nil
    fail_queued(crawl, origin_record, result.failure.reason, result.failure.message, result.failure.attempts)
  end
  unblock(crawl, claim.domain, claim.origin)
end

-- Ends the request that a batch has in flight. `report` says how it went, and is empty if nobody knows.
function end_request(crawl, batch, report)
  local claim = batch.claim
  if not claim then return end
  batch.claim = nil
  -- After a lost reply the worker repeats its last report, which is not about this claim.
  if report.serial ~= batch.claims then report = {} end
  if claim.unproven then end_unproven_claim(crawl, claim, report.health and report.health ~= 'down') end
  if claim.gate then
    local gate = load_gate(claim.gate)
    local party = gate.parties[crawl.id]
    if party then party.flight = math.max(0, party.flight - 1) end
    crawl.record.flight, gate.freed = crawl.record.flight - 1, now
    if report.unsent then
      if gate.last == claim.start then gate.last, gate.gap = claim.last, claim.gap end
      if claim.counted then crawl.record.requests = crawl.record.requests - 1 end
    end
    if report.serial then confirm_sent(gate, claim, report.sent_ago) end
    if is_unconfirmed(gate, claim) then confirm_sent(gate, claim, 0) end -- it may have been sent only just now
    obey_retry_after(gate, report.quiet)
    if report.pace then set_pace(gate, report.pace) end
    if claim.counted and report.health == 'up' then gate.answered = (gate.answered or 0) + 1 end
    if report.hold or claim.reports then update_hold(crawl, claim, report) end
    local may_go_on = claim.counted and update_circuit(crawl, gate, claim, health_of(claim, report))
    if may_go_on then unblock(crawl, claim.domain, claim.origin) end
    wake_other_crawls(gate, claim.gate, crawl.id)
    reschedule(crawl, claim.gate)
  end
  for _ = 1, report.unused or 0 do
    requeue(crawl, take_row(crawl, batch, batch.size))
    batch.size, crawl.record.requests = batch.size - 1, crawl.record.requests - 1
  end
  if claim.robots then finish_robots(crawl, claim, report.robots or {}) end
  if report.good_path then load_origin(crawl, claim.domain, claim.origin).good_path = report.good_path end
  if report.robots_lost then load_origin(crawl, claim.domain, claim.origin).robots_until = nil end
end

-- Ends a batch. Entries that it still has go back to the frontier. With `worker_died`, those of its last lease get a
-- strike and a random wait, so that a page that kills workers does not take the same neighbours down each time.
function end_batch(crawl, batch, worker_died)
  local suspect = worker_died and batch.claim and batch.claim.index
  end_request(crawl, batch, {})
  for index, row in ipairs(read_rows(batch, indexes_from(1, batch.size))) do
    local domain, entry
    if row then domain, entry = take_row(crawl, batch, index) end
    if domain and suspect and index >= suspect then
      local at = entry:find(' ', 1, true) + 14
      local struck = entry:sub(1, at - 1) .. string.char(entry:byte(at) + 1) .. entry:sub(at + 1)
      requeue(crawl, domain, struck, now + tonumber(redis.sha1hex(entry):sub(1, 3), 16) / 2)
    elseif domain then
      requeue(crawl, domain, entry)
    end
  end
  if crawl.record.job == batch.id then crawl.record.job = nil end
  set_stage(crawl, batch, nil)
  batch.gone, crawl.record.batches = true, crawl.record.batches - 1
  -- This is news to a relay even if the shard looks as it did before the batch, as after a closing's last items.
  if crawl.record.batches == 0 and not is_alone(crawl) then load_relay(crawl).news = nil end
  call('UNLINK', keys.DATA .. batch.id)
  call('ZREM', keys.LEASES, batch.id)
  call('ZREM', crawl.prefix .. 'parked', batch.id)
  call('SREM', crawl.prefix .. 'batches', batch.id)
  announce_free_slot(crawl)
end

-- Ends a fetch batch that has lost leases in a failover, since its rows no longer match its worker's pages. `serial` is
-- that of the worker's last lease. Returns whether it did.
function end_if_rolled_back(crawl, batch, serial)
  if (serial or 0) <= (batch.claims or 0) then return false end
  end_batch(crawl, batch)
  return true
end

-- An error shows in the status until the batch that met it has ended, unless it stopped the crawl.
function clear_old_error(crawl)
  local record = crawl.record
  if not record.erring or record.reason == 'error' or find_batch(record.erring) then return end
  record.error, record.erring = nil, nil
end

function batches_of(crawl)
  local found = {}
  for _, id in ipairs(call('SMEMBERS', crawl.prefix .. 'batches')) do found[#found + 1] = find_batch(id) end
  return found
end

-- The batch and its crawl, if the caller still holds it.
function owned_batch()
  local batch = find_batch(args.batch)
  if batch and batch.owner == args.owner then return batch, writable_crawl(batch.crawl) end
end
