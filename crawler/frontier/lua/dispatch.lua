#!lua flags=allow-oom
-- One pass of a dispatcher: takes back lapsed batches, moves what has fallen due, and shares the fleet's free slots
-- out (see lib/shares.lua) among waiting batches and the requests that could start now.
-- If there are several shards, this one may use only so many of the fleet's `slots`.
-- Arguments: worker, slots.
-- Reply: a packed `Pass` of dispatch.py.

local MAX_TICKETS = 200
local MANY_CRAWLS = 8
local FEW_PAGES = 8
local messages, relays = {}, {}
local moves_left = 200 -- the entries that this pass may still move; once they are used up, the next follows at once

-- Takes back a batch whose lease has run out, and counts that against it if a worker held it.
local function take_back(crawl, batch)
  if batch.stage == 'fetch' then
    end_batch(crawl, batch, true)
  else
    if batch.owner then batch.faults = (batch.faults or 0) + 1 end
    if batch.owner and batch.at then
      batch.strikes = batch.strikes or {}
      batch.strikes[tostring(batch.at)], batch.at = (batch.strikes[tostring(batch.at)] or 0) + 1, nil
    end
    schedule_batch(crawl, batch, now)
  end
  update_state(crawl)
end

local lapsed = {}
for _, id in ipairs(call('ZRANGE', keys.LEASES, '-inf', now, 'BYSCORE', 'LIMIT', 0, 50)) do
  if moves_left <= 0 then break end
  local batch = find_batch(id)
  local crawl = batch and find_crawl(batch.crawl)
  if not crawl then
    call('ZREM', keys.LEASES, id)
    call('UNLINK', keys.BATCH .. id, keys.DATA .. id)
  elseif is_frozen(crawl) or crawl.record.format > keys.FORMAT then
    call('ZADD', keys.LEASES, now + 1000, id)
  else
    migrate(crawl)
    if batch.owner then lapsed[#lapsed + 1] = {crawl = crawl.record.name, stage = batch.stage} end
    if batch.stage == 'fetch' then moves_left = moves_left - batch.size end
    take_back(crawl, batch)
  end
end

-- Live tickets, by "<crawl> <domain>" and by crawl. A pinned domain draws on its own workers' slots.
local live, pinned = {}, fleet().pinned
local general_slots = math.min(fleet().slots, args.slots or NEVER)
local free = general_slots - call('ZCARD', keys.LEASES)
local pinned_free = {}
for domain, slots in pairs(pinned) do
  local flight = 0
  for _, party in pairs(load_gate(domain).parties) do flight = flight + party.flight end
  free, pinned_free[domain] = free + flight, slots - flight
end

local function count_ticket(id, domain)
  live[id], live[id .. ' ' .. domain] = (live[id] or 0) + 1, (live[id .. ' ' .. domain] or 0) + 1
  if pinned[domain] then pinned_free[domain] = pinned_free[domain] - 1 else free = free - 1 end
end

call('ZREMRANGEBYSCORE', keys.TICKETS, '-inf', now)
for _, ticket in ipairs(call('ZRANGE', keys.TICKETS, 0, -1)) do count_ticket(ticket:match('^(%S+) (%S*) ')) end

-- A stalled batch has a lease but no slot. These are their counts, by crawl.
local stalled = {}
local owners = call('HGETALL', keys.STALLED)
for i = 1, #owners, 2 do
  local batch = find_batch(owners[i])
  if batch and batch.owner == owners[i + 1] then
    stalled[batch.crawl], free = (stalled[batch.crawl] or 0) + 1, free + 1
  else
    call('HDEL', keys.STALLED, owners[i])
  end
end

-- A batch on standby has a lease or a ticket, but no slot yet. Those that no slot has taken get the free ones.
call('ZREMRANGEBYSCORE', keys.STANDBY, '-inf', now)
local on_standby = call('ZCARD', keys.STANDBY)
free = free + on_standby
while free > 0 and on_standby > 0 do
  messages[#messages + 1] = cmsgpack.unpack(call('ZPOPMIN', keys.STANDBY)[1])
  free, on_standby = free - 1, on_standby - 1
end
local has_enough_on_standby = on_standby > general_slots / 2

local held_back = math.max(0, free - MAX_TICKETS)
free = free - held_back

-- Moves deferred URLs, retries and blocked origins whose time has come into the queue.
local function move_due(crawl)
  if crawl.record.overflow and moves_left > 0 then
    admit_deferred(crawl)
    moves_left = 0
  end
  -- Each crawl may move one, so that another's flood of retries does not hold it up.
  local rows = call('ZRANGE', crawl.prefix .. 'later', '-inf', now, 'BYSCORE', 'LIMIT', 0, math.max(moves_left, 1))
  for _, row in ipairs(rows) do
    moves_left = moves_left - 1
    local domain, entry = read_row(row)
    local origin = entry:match('^[^ ]+')
    call('ZREM', crawl.prefix .. 'later', row)
    if origin ~= entry then call('ZADD', crawl.prefix .. 'queue', 0, member_of(crawl, domain, entry)) end
    unblock(crawl, domain, origin)
  end
  schedule_pending(crawl)
end

-- The standings of the crawls that hold slots, by id, and for each tenant the slots that it has `held`.
local unfinished = call('ZCARD', keys.AGENDA)
local holders, tenants, holder_count, tenant_count = {}, {}, 0, 0

local function tenant_of(standing)
  tenants[standing.tenant] = tenants[standing.tenant] or {held = 0, holders = 0}
  return tenants[standing.tenant]
end

local function add_held(standing, n)
  local tenant = tenant_of(standing)
  local change = (standing.held + n > 0 and 1 or 0) - (standing.held > 0 and 1 or 0)
  tenant_count = tenant_count + (tenant.held + n > 0 and 1 or 0) - (tenant.held > 0 and 1 or 0)
  standing.held, tenant.held = standing.held + n, tenant.held + n
  tenant.holders, holder_count = tenant.holders + change, holder_count + change
  holders[standing.id] = standing
end

for _, text in ipairs(call('HVALS', keys.HOLDERS)) do
  local standing = read_standing(text)
  local held = standing.held
  standing.held = 0
  add_held(standing, held)
end

local function tenant_place(standing)
  local tenant = tenant_of(standing)
  tenant.place = tenant.place or tonumber(call('ZSCORE', keys.TENANTS, standing.tenant)) or standing.place
  return tenant.place
end

-- Says whether `one` has a better claim to a slot than `other` would have with `less` slots fewer.
local function goes_before(one, other, less)
  if one.tenant ~= other.tenant then
    local lead = tenant_of(other).held - less - tenant_of(one).held
    return lead > 0 or lead == 0 and tenant_place(one) < tenant_place(other)
  end
  local lead = other.held - less - one.held
  return lead > 0 or lead == 0 and one.place < other.place
end

-- Counts the slots that the crawl holds now, and the time for which it has held them. Returns its standing.
local function update_standing(crawl)
  local record, old = crawl.record, holders[crawl.id] or {held = 0}
  if old.held > 0 and record.counted_at then
    record.turn_used = (record.turn_used or 0) + old.held * (now - record.counted_at)
    if record.turn_used >= TURN then end_turn(crawl) end
  end
  record.counted_at, record.must_yield = unfinished > 1 and now or nil, nil
  if old.held > 0 then add_held(old, -old.held) end
  local standing = {id = crawl.id, tenant = crawl.limits.tenant or '', held = 0, text = old.text}
  -- Whoever stops a crawl is waiting for it, and it has little left to do.
  standing.place = record.state == 'stopping' and 0 or math.max(record.place or record.started, record.served_at or 0)
  local parked = call('ZCARD', crawl.prefix .. 'parked')
  add_held(standing, record.batches - parked - (stalled[crawl.id] or 0) + (live[crawl.id] or 0))
  local equal_share = fleet().slots / math.max(tenant_count, 1) / math.max(tenant_of(standing).holders, 1)
  record.share = unfinished > 1 and math.max(math.floor(equal_share), standing.held + free) or nil
  return standing, parked
end

-- Returns how many requests the crawl could start on the domain now.
local function startable(crawl, domain)
  local opens, room, _, flight = next_start(crawl, domain)
  if room == 0 or opens > now + LEAD then
    schedule(crawl, domain, 'exact')
    return 0
  end
  local queued = load_domain(crawl, domain).queued
  -- A chain costs several times what a page does. Among many crawls, a few last pages are worth only one.
  if unfinished > MANY_CRAWLS and crawl.record.queued <= FEW_PAGES then
    queued = math.min(queued, flight > 0 and crawl.record.flight > 0 and 0 or 1)
  end
  return math.min(room, queued)
end

-- Returns how many requests could start now on the domains of one index, counting no further than `enough`.
local function startable_in(crawl, index, enough)
  local n = 0
  if enough <= 0 then return n end
  for _, domain in ipairs(call('ZRANGE', crawl.prefix .. index, '-inf', now + LEAD, 'BYSCORE', 'LIMIT', 0, enough)) do
    if pinned[domain] then schedule(crawl, domain, 'exact') else n = n + startable(crawl, domain) end
    if n >= enough then break end
  end
  return n
end

-- Finds the crawl's queues that want tickets, longest waiting first, and returns how many the shared one wants.
-- That queue's domain is ''. The search among its domains is cut short once they want more than `share`.
local function find_wants(visit, share)
  local crawl, wants = visit.crawl, {}
  local due = call('ZRANGE', crawl.prefix .. 'own', '-inf', now + LEAD, 'BYSCORE', 'WITHSCORES')
  for i = 1, #due, 2 do
    if call('HEXISTS', keys.QUEUES, due[i]) == 0 then schedule(crawl, due[i], 'sooner') end
    if call('HEXISTS', keys.QUEUES, due[i]) == 1 then
      wants[#wants + 1] = {domain = due[i], since = tonumber(due[i + 1]), n = startable(crawl, due[i])}
    end
  end
  local enough = share + (live[crawl.id .. ' '] or 0) + 1
  local n = startable_in(crawl, 'ready', enough)
  n = n + math.min(unproven_room(crawl), startable_in(crawl, 'unproven', math.min(enough - n, unproven_room(crawl))))
  local shared = {domain = '', n = n}
  if #due > 0 then
    -- As in `next_domain`, the unproven domains do not go first twice in a row.
    local unproven = crawl.record.last_was_unproven and NEVER or first_score(crawl.prefix .. 'unproven')
    shared.since = math.min(unproven, (first_score(crawl.prefix .. 'ready')))
  end
  wants[#wants + 1] = shared
  for _, want in ipairs(wants) do want.n = want.n - (live[crawl.id .. ' ' .. want.domain] or 0) end
  table.sort(wants, function(one, other) return one.since < other.since end)
  visit.wants, visit.is_cut_short = wants, n >= enough
  return math.max(shared.n, 0)
end

-- Says whether a crawl is one of many, and has few pages left or one domain with a delay, so that its batches are
-- small. Any worker must be able to take them.
local function has_small_batches(crawl)
  local record = crawl.record
  if unfinished <= MANY_CRAWLS or record.spider and fleet().apart[record.spider] then return false end
  return record.queued <= FEW_PAGES or record.active == 1 and crawl.limits.delay > AHEAD
end

local is_filling_standby = false

local function send(visit, message, domain)
  local spider = visit.crawl.record.spider
  message.spider = spider and fleet().apart[spider] and spider or nil
  message.is_small = not pinned[domain or ''] and has_small_batches(visit.crawl) or nil
  if is_filling_standby then
    call('ZADD', keys.STANDBY, now + UNANSWERED, cmsgpack.pack(message))
    on_standby = on_standby + 1
  else
    messages[#messages + 1] = message
  end
  add_held(visit.standing, 1)
end

local function send_parked(visit)
  local id = table.remove(visit.parked, 1)
  call('ZREM', visit.crawl.prefix .. 'parked', id)
  call('ZADD', keys.LEASES, now + UNANSWERED, id)
  send(visit, {stage = find_batch(id).stage, batch = id})
  free = free - 1
end

local function send_ticket(visit, want)
  local serial = clock[1] .. '.' .. clock[2] .. '.' .. #messages + on_standby
  local ticket = visit.crawl.id .. ' ' .. want.domain .. ' ' .. serial
  call('ZADD', keys.TICKETS, now + UNANSWERED, ticket)
  send(visit, {stage = 'fetch', ticket = ticket}, want.domain)
  count_ticket(visit.crawl.id, want.domain)
  -- Going first cannot hurry a crawl through its delay. The last in line would only begin their own delays late.
  if has_small_batches(visit.crawl) and visit.crawl.limits.delay > AHEAD then visit.crawl.record.served_at = now end
  want.n, visit.room = want.n - 1, visit.room - 1
end

-- Returns the next of a crawl's queues that wants one of the fleet's general slots, and its number. They take turns.
local function next_want(visit)
  for step = 1, visit.room > 0 and #visit.wants or 0 do
    local number = (visit.last_want + step - 1) % #visit.wants + 1
    local want = visit.wants[number]
    if want.n > 0 and not pinned[want.domain] then return want, number end
  end
end

local function wants_slot(visit)
  if visit.is_cut_short and visit.room > 0 and not next_want(visit) then find_wants(visit, math.max(free, 0)) end
  return visit.parked[1] or next_want(visit)
end

-- A visit is what this pass knows of a crawl: its `standing`, and the `parked` batches and `wants` that need slots.
local visits, visit_of, unclaimed = {}, {}, free

-- Brings a crawl up to date, and finds what it wants. Returns nil for one that is gone or may not be changed.
local function visit_crawl(id, least_share)
  local crawl = find_crawl(id)
  if not crawl or crawl.record.state == 'stopped' then
    if crawl and not is_home(crawl) then relays[#relays + 1] = id end
    call('ZREM', keys.AGENDA, id)
    call('HDEL', keys.HOLDERS, id)
    return nil
  elseif is_frozen(crawl) or crawl.record.format > keys.FORMAT then
    call('ZADD', keys.AGENDA, now + 100, id)
    return nil
  end
  local record = migrate(crawl).record
  move_due(crawl)
  update_room(crawl)
  update_state(crawl)
  if record.state == 'stopped' then return nil end
  if not is_alone(crawl) and is_relay_due(crawl) then relays[#relays + 1] = id end
  local standing, parked = update_standing(crawl)
  local slots = record.spider and (fleet().spiders[record.spider] or 0) or NEVER
  -- Each stalled batch keeps a thread, so a crawl may not have them without end.
  local most = stalled[id] and fleet().slots - standing.held - stalled[id] or NEVER
  local visit = {crawl = crawl, standing = standing, parked = {}, wants = {}, last_want = 0}
  visit.has_parked = parked > 0 and slots > 0 and most > 0
  if visit.has_parked then
    visit.parked = call('ZRANGE', crawl.prefix .. 'parked', '-inf', now, 'BYSCORE', 'LIMIT', 0, math.min(most, 50))
  end
  visit.room = math.min(requests_allowed(crawl), slots - record.backlog.fetch) - (live[id] or 0)
  visit.room = math.min(visit.room, most - #visit.parked)
  if visit.room > 0 then unclaimed = unclaimed - find_wants(visit, math.max(unclaimed, least_share, 0)) end
  -- Pinned domains have slots of their own, on which their gates make the crawls take turns.
  while fleet().slots == 0 and visit.parked[1] do send_parked(visit) end
  for _, want in ipairs(visit.wants) do
    while want.n > 0 and visit.room > 0 and (pinned_free[want.domain] or 0) > 0 do send_ticket(visit, want) end
  end
  visits[#visits + 1], visit_of[id] = visit, visit
  return visit
end

-- The standings that compete: those of the visited crawls that want a slot, and each tenant's first in the line.
local rivals = {}

local function add_next_in_line(tenant, after)
  local text = next_in_line(tenant, after)
  if not text then return end
  rivals[#rivals + 1] = read_standing(text)
  rivals[#rivals].is_from_line = true
end

-- Returns the visit of the crawl that has the best claim to a slot, or nil if none wants one.
local function first_in_line()
  while rivals[1] and #visits < 2 * MAX_TICKETS do
    local best = 1
    for i = 2, #rivals do
      if goes_before(rivals[i], rivals[best], 0) then best = i end
    end
    local standing = rivals[best]
    local visit = visit_of[standing.id]
    if not standing.is_from_line and wants_slot(visit) then return visit end
    table.remove(rivals, best)
    if standing.is_from_line then
      add_next_in_line(standing.tenant, standing.text)
      local new = not visit and visit_crawl(standing.id, free)
      if new then rivals[#rivals + 1] = new.standing end
      visit = visit or new
      if not visit or visit.crawl.record.in_line ~= standing.text then remove_from_line(standing.text) end
    end
  end
end

-- A crawl that has lately had to yield leaves the last slot free, or a polite neighbour would wait before each request.
local function must_leave_slot(visit)
  local is_large = visit.standing.held > fleet().slots / math.max(holder_count, 2)
  return free == 1 and held_back == 0 and is_large and (visit.crawl.record.crowded_until or 0) > now
end

-- Asks the crawl with the worst claim to give a slot up, if the waiting one would get that slot.
local function ask_to_yield(waiting)
  local worst
  for id, standing in pairs(holders) do
    local is_other = id ~= waiting.id and standing.held > 0
    if is_other and (not worst or goes_before(worst, standing, 0)) then worst = standing end
  end
  local crawl = worst and goes_before(waiting, worst, 1) and find_crawl(worst.id)
  if not crawl or is_frozen(crawl) or crawl.record.format ~= keys.FORMAT then return end
  local record, has_more = crawl.record, tenant_of(worst).held > tenant_of(waiting).held + 1
  if worst.tenant == waiting.tenant then has_more = worst.held > waiting.held + 1 end
  -- One that has only just begun, and has no more than its share, may well be done before it could yield.
  record.must_yield = (has_more or record.place or (record.turn_used or 0) > TURN / 5) and true or nil
  if has_more then record.crowded_until = now + 2000 end
end

-- When a dispatcher must next look at a crawl, unless something happens to it first.
local function next_visit(visit)
  local crawl, record = visit.crawl, visit.crawl.record
  -- Looking now and then is a safety net, and notices lost tickets and abandoned cursors. However many crawls are at
  -- rest, a hundred of them are looked at in a second.
  local is_active = visit.standing.held > 0 or record.log_full or record.redis_full or record.waits_for_room
  local at = now + (is_active and 1000 or math.max(1000, 10 * unfinished))
  at = math.min(at, (first_score(crawl.prefix .. 'later')))
  if record.state == 'running' then at = math.min(at, record.deadline or NEVER) end
  if record.overflow then at = now end
  at = math.min(at, crawl.relay_at or NEVER)
  if visit.has_parked and not visit.parked[1] then at = math.min(at, (first_score(crawl.prefix .. 'parked'))) end
  for _, index in ipairs(visit.room > 0 and DOMAIN_INDEXES or {}) do
    at = math.min(at, first_score(crawl.prefix .. index, '(' .. now + LEAD) - LEAD)
  end
  for _, want in ipairs(visit.wants) do
    if want.n > 0 and pinned[want.domain] then at = math.min(at, now + GRACE / 2) end
  end
  return math.max(at, now + 1)
end

local limit = math.min(64, math.max(free, 0) + 16)
local due = call('ZRANGE', keys.AGENDA, '-inf', now, 'BYSCORE', 'LIMIT', 0, limit)
for _, id in ipairs(due) do
  local visit = visit_crawl(id, math.ceil(free / #due))
  if visit and wants_slot(visit) then rivals[#rivals + 1] = visit.standing end
end
-- Among this many tenants, enough hold no slot at all. With no slot free and no crawl due, nothing has changed.
if free > 0 or #due > 0 then
  for _, tenant in ipairs(call('ZRANGE', keys.TENANTS, 0, tenant_count + math.max(free, 0))) do
    add_next_in_line(tenant)
  end
end

-- Gives a crawl one slot's work, and returns the crawl that is then first in line.
local function serve(visit)
  if visit.parked[1] then
    send_parked(visit)
  else
    local want, number = next_want(visit)
    visit.last_want = number
    send_ticket(visit, want)
  end
  return first_in_line()
end

local first = first_in_line()
while first and free > 0 and not must_leave_slot(first) do first = serve(first) end
local lacks_slots, busy = first and free <= 0, general_slots - free - held_back
if lacks_slots and held_back == 0 then ask_to_yield(first.standing) end

-- A Celery message costs more than a small batch does. So while a long line waits, the next small batches go on
-- standby, where a slot that ends one finds another. The line stays long enough to go on asking others to yield.
local standby_room = math.min(general_slots, holder_count, MAX_TICKETS, call('ZCARD', keys.LINE) - MANY_CRAWLS)
is_filling_standby = lacks_slots and held_back == 0
while is_filling_standby and first and on_standby < standby_room and has_small_batches(first.crawl) do
  first = serve(first)
end
if on_standby > 0 then call('PEXPIRE', keys.STANDBY, UNANSWERED) end

local has_more = #due == limit or first and held_back > 0 or not first and rivals[1]
for _, visit in ipairs(visits) do
  local crawl, standing = visit.crawl, visit.standing
  set_in_line(crawl, wants_slot(visit) and standing or nil)
  schedule_pending(crawl)
  local text = standing.held > 0 and write_standing(standing) or nil
  if text and text ~= standing.text then call('HSET', keys.HOLDERS, crawl.id, text) end
  if standing.text and not text then call('HDEL', keys.HOLDERS, crawl.id) end
  crawl.dispatch_at = nil
  call('ZADD', keys.AGENDA, 'XX', next_visit(visit), crawl.id)
end
if #messages + on_standby > 0 then call('PEXPIRE', keys.TICKETS, 2 * UNANSWERED) end

local wake_at = has_more and now or math.min(first_score(keys.AGENDA), first_score(keys.LEASES), now + 1000)
local dispatchers = fleet().dispatchers or {args.worker}
return save_and_reply(cmsgpack.pack({
  messages = messages, lapsed = lapsed, relays = relays, sleep = math.ceil(math.max(wake_at - now, 0)),
  queues = call('HKEYS', keys.QUEUES), pinned = next(pinned) and pinned,
  is_on_duty = dispatchers[1] == args.worker or dispatchers[2] == args.worker,
  slots = fleet().slots, busy = busy, lacks_slots = lacks_slots, has_enough_on_standby = has_enough_on_standby,
}))
