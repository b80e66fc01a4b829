-- A hold keeps one crawl off one origin, for a cause that a worker has reported. Unlike a circuit, it binds no other
-- crawl. It begins as a doubt, under which untried entries are still leased. If the reports keep coming, or an entry is
-- due to be tried again, one request tests it. If that fails the hold stands, and is tested once in each cooldown.
-- A hold with a `wait` is in no doubt. It is tested after that time, and ends unless the test renews it.

local function end_hold(crawl, claim, origin_record)
  if origin_record.hold.test_at then load_domain(crawl, claim.domain).held = nil end
  origin_record.hold = nil
  unblock(crawl, claim.domain, claim.origin)
end

local function stop_for_hold(crawl, hold)
  if crawl.record.state ~= 'running' then return end
  crawl.record.error, crawl.record.erring = hold.message, nil
  begin_stop(crawl, 'error')
end

local function count_failed_test(crawl, claim, origin_record)
  local hold = origin_record.hold
  if hold.failed == 0 then origin_record.holds = (origin_record.holds or 0) + 1 end
  hold.failed, hold.test_at = hold.failed + 1, now + crawl.limits.cooldown
  load_domain(crawl, claim.domain).held = hold.cause
  if hold.failed <= PROBES then return end
  end_hold(crawl, claim, origin_record)
  if not hold.stops_crawl then return fail_queued(crawl, origin_record, hold.cause, hold.message) end
  stop_for_hold(crawl, hold)
end

local function update_timed_hold(crawl, claim, origin_record, is_renewed, is_test)
  local hold = origin_record.hold
  if is_renewed then
    hold.test_at, load_domain(crawl, claim.domain).held = now + hold.wait, hold.cause
    if hold.stops_crawl then stop_for_hold(crawl, hold) end
  end
  if hold.stops_crawl or is_test and not is_renewed then end_hold(crawl, claim, origin_record) end
end

-- Begins, prolongs or ends an origin's hold by what a request has shown.
function update_hold(crawl, claim, report)
  local origin_record = load_origin(crawl, claim.domain, claim.origin)
  local hold, asked = origin_record.hold, report.hold
  if asked then
    hold = hold or {in_a_row = 0, failed = 0}
    origin_record.hold, origin_record.reports = hold, (origin_record.reports or 0) + 1
    hold.cause, hold.message, hold.stops_crawl = asked.cause, asked.message, asked.stops_crawl
    hold.witness, hold.in_a_row, hold.wait = asked.witness, hold.in_a_row + 1, asked.wait
  end
  if not hold then return end
  local is_test = claim.tests_hold and hold.testing
  if is_test then
    hold.testing = nil
    unblock(crawl, claim.domain, claim.origin)
  end
  if hold.wait then
    update_timed_hold(crawl, claim, origin_record, asked, is_test)
  elseif report.releases then
    -- A request that was leased before the latest report may have got through just before the trouble began.
    if claim.reports == origin_record.reports then return end_hold(crawl, claim, origin_record) end
    hold.in_a_row = 0
  elseif is_test and report.serial and (not report.unsent or not claim.index and not claim.robots) then
    count_failed_test(crawl, claim, origin_record)
  end
end

-- Returns 'free', 'test', or 'held' and when to look again. `is_retry` is about the request that is next in line.
function hold_state(crawl, hold, is_retry)
  if not hold then return 'free' end
  if (hold.testing or 0) > now then return 'held', now + FULL_POLL end
  if (hold.test_at or 0) > now then return 'held', hold.test_at end
  return (hold.test_at or is_retry or hold.in_a_row >= crawl.limits.threshold) and 'test' or 'free'
end
