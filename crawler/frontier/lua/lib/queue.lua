-- Entries, and the indexes that lead from a Celery queue to a domain, to an origin, to its first entry.
-- An entry is "<origin> " + order (7 bytes) + arrival (5) + tried (1) + strikes (1) + the rest.
-- In the queue, where there are millions, the origin's number (4) stands for "<origin> ".
-- Entries that arrived one after another and differ only in their paths share a member there, with a line feed between
-- two paths, since Redis spends about 100 bytes on each member.
-- Anywhere else it is a row: "<domain>\0<entry>".

-- A domain with entries to lease is in one of these, by when its gate opens. It is unproven until it first answers.
DOMAIN_INDEXES = {'own', 'ready', 'unproven'}

function read_row(row)
  local gap = row:find('\0', 1, true)
  return row:sub(1, gap - 1), row:sub(gap + 1)
end

-- Returns an entry's origin and its depth. Only under max_depth does the order start with that.
function read_entry(entry)
  local gap = entry:find(' ', 1, true)
  return entry:sub(1, gap - 1), (struct.unpack('>I3', entry, gap + 1))
end

-- What all of an origin's members of the queue start with.
function queue_prefix(crawl, domain, origin)
  local domain_record = load_domain(crawl, domain)
  local is_noted = domain_record.runnable == origin
  return struct.pack('>I4', is_noted and domain_record.number or load_origin(crawl, domain, origin).number)
end

-- The members that start with `prefix`. No order or arrival is made of 255s alone.
function prefix_range(prefix)
  return '[' .. prefix, '(' .. prefix .. '\255\255\255\255\255\255\255\255\255\255\255\255'
end

function member_of(crawl, domain, entry)
  local gap = entry:find(' ', 1, true)
  return queue_prefix(crawl, domain, entry:sub(1, gap - 1)) .. entry:sub(gap + 1)
end

function pack_arrival(arrival)
  return struct.pack('>BI4', arrival / 2 ^ 32, arrival % 2 ^ 32)
end

-- Adds a member's entries to a list, until that has `most`. Returns the member that the others make, if any are left.
function read_member(origin, member, entries, most)
  local gap, high, low = member:find(' ', 19, true), struct.unpack('>BI4', member, 12)
  local head, flags, rest = origin .. ' ' .. member:sub(5, 11), member:sub(17, 18), member:sub(gap)
  local at, arrival = 19, high * 2 ^ 32 + low
  while at <= gap do
    if #entries >= most then return member:sub(1, 11) .. pack_arrival(arrival) .. flags .. member:sub(at) end
    local stop = math.min(member:find('\n', at, true) or gap, gap)
    entries[#entries + 1] = head .. pack_arrival(arrival) .. flags .. member:sub(at, stop - 1) .. rest
    at, arrival = stop + 1, arrival + 1
  end
end

-- Takes up to `most` entries from the first of some members out of the queue. Returns them, and whether any are left.
function take_entries(crawl, origin, members, most)
  local entries, taken, left = {}, 0, nil
  while members[taken + 1] and #entries < most do
    taken = taken + 1
    left = read_member(origin, members[taken], entries, most)
  end
  if taken > 0 then call('ZREM', crawl.prefix .. 'queue', unpack(members, 1, taken)) end
  if left then call('ZADD', crawl.prefix .. 'queue', '0', left) end
  return entries, left or members[taken + 1]
end

-- Returns a member's first entry's depth, arrival, tried and strikes.
function read_first(member)
  local depth, _, high, low, tried, strikes = struct.unpack('>I3I4BI4BB', member, 5)
  return depth, high * 2 ^ 32 + low, tried == 1, strikes
end

-- Has `schedule` called for the domain before the script ends.
function reschedule(crawl, domain)
  crawl.to_schedule[domain] = crawl.to_schedule[domain] or 'sooner'
end

-- Lets an origin's entries be leased again. Most domains have one origin, so a domain's record notes one that is
-- `runnable`, and its `number`. That spares reading the index and the origin's own record.
function unblock(crawl, domain, origin)
  local domain_record = load_domain(crawl, domain)
  if domain_record.runnable ~= origin then
    call('ZADD', crawl.prefix .. 'runnable', '0', domain .. '\0' .. origin)
    -- The workers of format 1 may still be running, and would not keep the note true.
    if crawl.record.format > 1 then
      domain_record.runnable, domain_record.number = origin, load_origin(crawl, domain, origin).number
    end
  end
  reschedule(crawl, domain)
end

-- Keeps an origin's entries from being leased, until `at` or until something unblocks it.
function block(crawl, domain, origin, at)
  local domain_record = load_domain(crawl, domain)
  if domain_record.runnable == origin then domain_record.runnable, domain_record.number = nil, nil end
  call('ZREM', crawl.prefix .. 'runnable', domain .. '\0' .. origin)
  if at then
    call('ZADD', crawl.prefix .. 'later', 'LT', at, domain .. '\0' .. origin)
    dispatch_by(crawl, at)
  end
end

-- Returns the domain's unblocked origin that follows `after`, going round to the first.
function next_origin(crawl, domain, after)
  local domain_record = load_domain(crawl, domain)
  if domain_record.origins == 1 and domain_record.runnable then return domain_record.runnable end
  local from = after and '(' .. domain .. '\0' .. after or '[' .. domain .. '\0'
  local row = call('ZRANGE', crawl.prefix .. 'runnable', from, '(' .. domain .. '\1', 'BYLEX', 'LIMIT', 0, 1)[1]
  if row then return row:sub(#domain + 2) end
  return after and next_origin(crawl, domain)
end

function count_queued(crawl, domain, n)
  local domain_record = load_domain(crawl, domain)
  domain_record.queued, crawl.record.queued = domain_record.queued + n, crawl.record.queued + n
end

-- Open entries are those with no outcome yet, whether queued or leased. The crawl is done when there are none.
function count_open(crawl, domain, origin, depth, n)
  local domain_record, record = load_domain(crawl, domain), crawl.record
  local change = (domain_record.open + n > 0 and 1 or 0) - (domain_record.open > 0 and 1 or 0)
  record.active = record.active + change
  if domain_record.proven then record.proven = record.proven + change end
  domain_record.open, record.open = domain_record.open + n, record.open + n
  if crawl.limits.levelled then
    local origin_record, level = load_origin(crawl, domain, origin), tostring(depth)
    origin_record.levels = origin_record.levels or {}
    origin_record.levels[level] = (origin_record.levels[level] or 0) + n
    if origin_record.levels[level] == 0 then
      origin_record.levels[level] = nil
      if domain_record.queued > 0 then unblock(crawl, domain, origin) end
    end
  end
end

-- Puts a leased entry back in the queue, now or at the time `at`.
function requeue(crawl, domain, entry, at)
  count_queued(crawl, domain, 1)
  if at then
    call('ZADD', crawl.prefix .. 'later', at, domain .. '\0' .. entry)
    dispatch_by(crawl, at)
  else
    call('ZADD', crawl.prefix .. 'queue', 0, member_of(crawl, domain, entry))
    unblock(crawl, domain, (read_entry(entry)))
  end
end

local BUSY_DOMAIN = 8 -- with fewer entries queued, it would be done before the workers had subscribed to its queue

-- Says whether the domain has a Celery queue of its own, and gives a busy one a queue if any is free.
local function has_own_queue(crawl, domain, domain_record)
  if call('HEXISTS', keys.QUEUES, domain) == 1 then return true end
  if not domain_record.proven or domain_record.queued < BUSY_DOMAIN or fleet().queues_taken then return false end
  if call('HLEN', keys.QUEUES) >= fleet().queues then return false end
  call('HSET', keys.QUEUES, domain, crawl.id)
  call('PEXPIRE', keys.QUEUES, SILENCE, 'NX')
  return true
end

-- Files a domain under the time at which its gate opens. `how` is 'sooner', which keeps its place in line if it has
-- one, 'exact', or a time before which it must not come up.
function schedule(crawl, domain, how)
  crawl.to_schedule[domain] = nil
  local domain_record = find_domain(crawl, domain)
  -- Format 1 has no index of the unproven, and its workers may still be running.
  local is_ready = domain_record and domain_record.proven or crawl.record.format == 1
  local index, other = crawl.prefix .. (is_ready and 'ready' or 'unproven'), crawl.prefix .. 'own'
  -- With nothing queued it would earn no ticket, and so stand at the head of the line for ever.
  if not domain_record or domain_record.queued == 0 or not next_origin(crawl, domain) then
    if call('ZREM', index, domain) == 0 then call('ZREM', other, domain) end
    return
  end
  if has_own_queue(crawl, domain, domain_record) then index, other = other, index end
  wait_at_gate(crawl, domain)
  local at = math.max(now, (next_start(crawl, domain)), tonumber(how) or 0)
  local added
  if how == 'sooner' then
    added = call('ZADD', index, 'LT', digits(at), domain)
  else
    added = call('ZADD', index, digits(at), domain)
  end
  if added == 1 then call('ZREM', other, domain) end
  dispatch_by(crawl, at - LEAD)
end

function schedule_pending(crawl)
  for domain, how in pairs(crawl.to_schedule) do schedule(crawl, domain, how) end
end

-- Counts a new claim if it is on an unproven domain.
function note_claim(crawl, claim)
  local record = crawl.record
  claim.unproven = not load_domain(crawl, claim.domain).proven or nil
  record.last_was_unproven = claim.unproven
  if claim.unproven then record.unproven_flight = (record.unproven_flight or 0) + 1 end
end

-- Ends a claim on an unproven domain, which is proven if it `has_answered`.
function end_unproven_claim(crawl, claim, has_answered)
  local record, domain_record = crawl.record, load_domain(crawl, claim.domain)
  record.unproven_flight = record.unproven_flight - 1
  if domain_record.proven or not has_answered then return end
  domain_record.proven, record.proven = true, (record.proven or 0) + (domain_record.open > 0 and 1 or 0)
  call('ZREM', crawl.prefix .. 'unproven', claim.domain)
  reschedule(crawl, claim.domain)
end

-- How many more requests may start on unproven domains. Each may keep its slot until it times out, so they leave the
-- proven domains that have work what those can use, up to half of the crawl's slots.
function unproven_room(crawl)
  local record = crawl.record
  if (record.proven or 0) == 0 then return NEVER end
  local slots = math.max(record.share or fleet().slots, 1)
  local kept = math.min(math.floor(slots / 2), record.proven * (crawl.limits.cap + 1))
  return math.max(0, slots - kept - (record.unproven_flight or 0))
end

-- The proven domain on the shared queue that has waited longest. If a slot `roams`, one with its own queue will do too.
local function longest_waiting(crawl, roams)
  local at, domain = first_score(crawl.prefix .. 'ready')
  if not roams then return at, domain end
  for rank = 0, NEVER do
    local own = call('ZRANGE', crawl.prefix .. 'own', rank, rank, 'WITHSCORES')
    if not own[1] or tonumber(own[2]) >= at then return at, domain end
    if not fleet().pinned[own[1]] then return tonumber(own[2]), own[1] end
  end
end

-- Returns when the domain that a slot should serve next falls due, and that domain. While a proven one is due, the
-- unproven get every other lease at most, however many of them have waited longer.
function next_domain(crawl, roams)
  local record = crawl.record
  local at, domain = longest_waiting(crawl, roams)
  if record.active == record.proven or record.last_was_unproven and at <= now then return at, domain end
  local unproven_at, unproven = first_score(crawl.prefix .. 'unproven')
  if unproven_at < at and unproven_room(crawl) > 0 then return unproven_at, unproven end
  return at, domain
end

-- How many more requests the crawl's state and budgets let it start.
function requests_allowed(crawl)
  local record, limits = crawl.record, crawl.limits
  -- Until it has opened, the scope lacks some seeds and the spider may not have logged in.
  if record.state ~= 'running' or not record.opened or record.log_full or record.waits_for_relay then return 0 end
  if lacks_room(record) then return 0 end
  if record.overflow then return 0 end -- it may hold what must go first
  if record.backlog.parse + record.backlog.store >= math.max(16, fleet().slots) then return 0 end
  local allowed = record.allowed or limits -- on a cluster, each shard is allowed a part of each budget
  return math.min(
    (allowed.max_in_flight or NEVER) - record.flight,
    (allowed.max_pages or NEVER) - record.pages - record.reserved,
    (allowed.max_requests or NEVER) - record.requests,
    (record.deadline or NEVER) > now and NEVER or 0
  )
end
