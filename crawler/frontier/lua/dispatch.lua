#!lua flags=allow-oom
-- One pass of a dispatcher: takes back lapsed batches, moves what has fallen due, and writes a ticket for each request
-- that could start now, up to the fleet's free slots.
-- Arguments: none.
-- Reply: packed {messages, lapsed, sleep, workers, queues, pinned}.

local LEAD = AHEAD / 2 -- tickets leave this early, so that the trip through the broker wastes none of a delay
local MAX_TICKETS = 200
local messages = {}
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
local free = fleet().slots - call('ZCARD', keys.LEASES)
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

local function send(crawl, message)
  message.spider = crawl.record.spider and fleet().apart[crawl.record.spider] and crawl.record.spider or nil
  messages[#messages + 1] = message
end

local function send_parked(crawl)
  for _, id in ipairs(call('ZRANGE', crawl.prefix .. 'parked', '-inf', now, 'BYSCORE', 'LIMIT', 0, 50)) do
    call('ZREM', crawl.prefix .. 'parked', id)
    call('ZADD', keys.LEASES, now + UNANSWERED, id)
    send(crawl, {stage = find_batch(id).stage, batch = id})
    free = free - 1
  end
end

-- Returns how many requests the crawl could start on the domain now.
local function startable(crawl, domain)
  local opens, room = next_start(crawl, domain)
  if room > 0 and opens <= now + LEAD then return math.min(room, load_domain(crawl, domain).queued) end
  schedule(crawl, domain, 'exact')
  return 0
end

-- The crawl's queues that want tickets, longest waiting first. The shared queue's domain is ''.
-- It stops looking at the shared queue's domains once they want more than `share`.
local function ticket_demand(crawl, share)
  local wants = {}
  local due = call('ZRANGE', crawl.prefix .. 'own', '-inf', now + LEAD, 'BYSCORE', 'WITHSCORES')
  for i = 1, #due, 2 do
    if call('HEXISTS', keys.QUEUES, due[i]) == 0 then schedule(crawl, due[i], 'sooner') end
    if call('HEXISTS', keys.QUEUES, due[i]) == 1 then
      wants[#wants + 1] = {domain = due[i], since = tonumber(due[i + 1]), n = startable(crawl, due[i])}
    end
  end
  local shared = {domain = '', since = first_score(crawl.prefix .. 'ready'), n = 0}
  local enough = share + (live[crawl.id .. ' '] or 0) + 1
  for _, domain in ipairs(call('ZRANGE', crawl.prefix .. 'ready', '-inf', now + LEAD, 'BYSCORE', 'LIMIT', 0, enough)) do
    if pinned[domain] then schedule(crawl, domain, 'exact') else shared.n = shared.n + startable(crawl, domain) end
    if shared.n >= enough then break end
  end
  wants[#wants + 1] = shared
  for _, want in ipairs(wants) do want.n = want.n - (live[crawl.id .. ' ' .. want.domain] or 0) end
  table.sort(wants, function(one, other) return one.since < other.since end)
  return wants, math.max(shared.n, 0)
end

-- Writes one ticket for each of the crawl's queues that wants one. Returns whether it wrote any.
local function issue_tickets(turn)
  local crawl, issued = turn.crawl, false
  for _, want in ipairs(turn.wants) do
    local slots = pinned[want.domain] and pinned_free[want.domain] or free
    if want.n > 0 and slots > 0 and turn.room > 0 then
      local ticket = crawl.id .. ' ' .. want.domain .. ' ' .. clock[1] .. '.' .. clock[2] .. '.' .. #messages
      call('ZADD', keys.TICKETS, now + UNANSWERED, ticket)
      send(crawl, {stage = 'fetch', ticket = ticket})
      count_ticket(crawl.id, want.domain)
      want.n, turn.room, turn.served, issued = want.n - 1, turn.room - 1, true, true
    end
  end
  return issued
end

local turns = {}
local limit = math.min(64, math.max(free, 0) + 16)
local due = call('ZRANGE', keys.AGENDA, '-inf', now, 'BYSCORE', 'LIMIT', 0, limit)
local unclaimed = free
for _, id in ipairs(due) do
  local crawl = find_crawl(id)
  if not crawl then
    call('ZREM', keys.AGENDA, id)
  elseif is_frozen(crawl) or crawl.record.format > keys.FORMAT then
    call('ZADD', keys.AGENDA, now + 100, id)
  else
    migrate(crawl)
    local slots = crawl.record.spider and (fleet().spiders[crawl.record.spider] or 0) or NEVER
    move_due(crawl)
    update_room(crawl)
    update_state(crawl)
    if slots > 0 then send_parked(crawl) end
    local room = math.min(requests_allowed(crawl), slots - crawl.record.backlog.fetch) - (live[id] or 0)
    local wants, wanted = {}, 0
    if room > 0 then wants, wanted = ticket_demand(crawl, math.max(unclaimed, math.ceil(free / #due), 0)) end
    unclaimed = unclaimed - wanted
    turns[#turns + 1] = {crawl = crawl, room = room, wants = wants, has_worker = slots > 0}
  end
end

repeat
  local issued = false
  for _, turn in ipairs(turns) do issued = issue_tickets(turn) or issued end
until not issued

local starved = 0
for _, turn in ipairs(turns) do
  local crawl, wants_more = turn.crawl, false
  schedule_pending(crawl)
  for _, want in ipairs(turn.wants) do wants_more = wants_more or want.n > 0 and turn.room > 0 end
  -- Looking once a second is a safety net, and notices lost tickets, deadlines and abandoned cursors.
  local at = math.min(now + 1000, (first_score(crawl.prefix .. 'later')))
  if crawl.record.state == 'running' then at = math.min(at, crawl.record.deadline or NEVER) end
  if crawl.record.overflow then at = now end
  if turn.has_worker then at = math.min(at, (first_score(crawl.prefix .. 'parked'))) end
  if turn.room > 0 then
    for _, index in ipairs({'own', 'ready'}) do
      at = math.min(at, first_score(crawl.prefix .. index, '(' .. now + LEAD) - LEAD)
    end
  end
  crawl.dispatch_at = nil
  if wants_more then starved = starved + 1 end
  -- A crawl that got no slot keeps its place at the head of the line.
  at = wants_more and now or math.max(at, now + 1)
  if not wants_more or turn.served then call('ZADD', keys.AGENDA, 'XX', at, crawl.id) end
end
if #messages > 0 then call('PEXPIRE', keys.TICKETS, 2 * UNANSWERED) end

local wake_at = math.min(first_score(keys.AGENDA, '(' .. now), first_score(keys.LEASES), now + 1000)
if #due == limit and starved < limit or starved > 0 and free <= 0 and held_back > 0 then wake_at = now end
return save_and_reply(cmsgpack.pack({
  messages = messages, lapsed = lapsed, sleep = math.max(wake_at - now, 0), workers = fleet().workers,
  queues = call('HKEYS', keys.QUEUES), pinned = pinned,
}))
