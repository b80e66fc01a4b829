#!lua flags=allow-oom
-- One pass of a dispatcher: takes back lapsed batches, moves what has fallen due, and writes a ticket for each request
-- that could start now, up to the fleet's free slots. Returns the messages to send and how long to sleep.

local LEAD = AHEAD / 2 -- tickets leave this early, so that the trip through the broker wastes none of a delay
local MAX_TICKETS = 200
local messages = {}
local effort = 200 -- the entries that this pass may still move; once they are used up, the next follows at once

local function lapse(c, b)
  if b.stage == 'fetch' then
    dissolve(c, b, true)
  else
    if b.owner then b.faults = (b.faults or 0) + 1 end
    if b.owner and b.at then
      b.strikes = b.strikes or {}
      b.strikes[tostring(b.at)], b.at = (b.strikes[tostring(b.at)] or 0) + 1, nil
    end
    park(c, b, now)
  end
  settle(c)
end

local lapsed = {}
for _, id in ipairs(call('ZRANGE', K.leases, '-inf', now, 'BYSCORE', 'LIMIT', 0, 50)) do
  if effort <= 0 then break end
  local b = find_batch(id)
  local c = b and find_crawl(b.crawl)
  if not c then
    call('ZREM', K.leases, id)
    call('UNLINK', K.batch .. id, K.data .. id)
  elseif is_held(c) or c.r.format ~= FORMAT then
    call('ZADD', K.leases, now + 1000, id)
  else
    if b.owner then lapsed[#lapsed + 1] = {crawl = c.r.name, stage = b.stage} end
    if b.stage == 'fetch' then effort = effort - b.size end
    lapse(c, b)
  end
end

-- Live tickets, by "<crawl> <domain>" and by crawl. A pinned domain draws on its own workers' slots.
local live, pinned = {}, fleet().pinned
local free = fleet().slots - call('ZCARD', K.leases)
local pinned_free = {}
for domain, slots in pairs(pinned) do
  local flight = 0
  for _, party in pairs(gate_of(domain).parties) do flight = flight + party.flight end
  free, pinned_free[domain] = free + flight, slots - flight
end

local function count_ticket(id, domain)
  live[id], live[id .. ' ' .. domain] = (live[id] or 0) + 1, (live[id .. ' ' .. domain] or 0) + 1
  if pinned[domain] then pinned_free[domain] = pinned_free[domain] - 1 else free = free - 1 end
end

call('ZREMRANGEBYSCORE', K.tickets, '-inf', now)
for _, ticket in ipairs(call('ZRANGE', K.tickets, 0, -1)) do count_ticket(ticket:match('^(%S+) (%S*) ')) end

local held_back = math.max(0, free - MAX_TICKETS)
free = free - held_back

local function move_due(c)
  if c.r.overflow and effort > 0 then
    admit_deferred(c)
    effort = 0
  end
  -- Each crawl may move one, so that another's flood of retries does not hold it up.
  for _, row in ipairs(call('ZRANGE', c.key .. 'later', '-inf', now, 'BYSCORE', 'LIMIT', 0, math.max(effort, 1))) do
    effort = effort - 1
    local domain, entry = read_row(row)
    local origin = entry:match('^[^ ]+')
    call('ZREM', c.key .. 'later', row)
    if origin ~= entry then call('ZADD', c.key .. 'queue', 0, member_of(c, domain, entry)) end
    unblock(c, domain, origin)
  end
  schedule_touched(c)
end

local function send(c, message)
  message.spider = c.r.spider and fleet().apart[c.r.spider] and c.r.spider or nil
  messages[#messages + 1] = message
end

local function send_parked(c)
  for _, id in ipairs(call('ZRANGE', c.key .. 'parked', '-inf', now, 'BYSCORE', 'LIMIT', 0, 50)) do
    call('ZREM', c.key .. 'parked', id)
    call('ZADD', K.leases, now + UNANSWERED, id)
    send(c, {stage = find_batch(id).stage, batch = id})
    free = free - 1
  end
end

local function startable(c, domain)
  local opens, room = next_start(c, domain)
  if room > 0 and opens <= now + LEAD then return math.min(room, domain_record(c, domain).queued) end
  schedule(c, domain, 'exact')
  return 0
end

-- The crawl's queues that want tickets, longest waiting first. The shared queue's domain is ''.
-- It stops looking at the shared queue's domains once they want more than `share`.
local function wants_of(c, share)
  local wants = {}
  local due = call('ZRANGE', c.key .. 'own', '-inf', now + LEAD, 'BYSCORE', 'WITHSCORES')
  for i = 1, #due, 2 do
    if call('HEXISTS', K.queues, due[i]) == 0 then schedule(c, due[i], 'sooner') end
    if call('HEXISTS', K.queues, due[i]) == 1 then
      wants[#wants + 1] = {domain = due[i], since = tonumber(due[i + 1]), n = startable(c, due[i])}
    end
  end
  local shared = {domain = '', since = first_score(c.key .. 'ready'), n = 0}
  local enough = share + (live[c.id .. ' '] or 0) + 1
  for _, domain in ipairs(call('ZRANGE', c.key .. 'ready', '-inf', now + LEAD, 'BYSCORE', 'LIMIT', 0, enough)) do
    if pinned[domain] then schedule(c, domain, 'exact') else shared.n = shared.n + startable(c, domain) end
    if shared.n >= enough then break end
  end
  wants[#wants + 1] = shared
  for _, want in ipairs(wants) do want.n = want.n - (live[c.id .. ' ' .. want.domain] or 0) end
  table.sort(wants, function(one, other) return one.since < other.since end)
  return wants, math.max(shared.n, 0)
end

-- Writes one ticket for each of the crawl's queues that wants one. Returns whether it wrote any.
local function deal(turn)
  local c, dealt = turn.c, false
  for _, want in ipairs(turn.wants) do
    local slots = pinned[want.domain] and pinned_free[want.domain] or free
    if want.n > 0 and slots > 0 and turn.room > 0 then
      local ticket = c.id .. ' ' .. want.domain .. ' ' .. clock[1] .. '.' .. clock[2] .. '.' .. #messages
      call('ZADD', K.tickets, now + UNANSWERED, ticket)
      send(c, {stage = 'fetch', ticket = ticket})
      count_ticket(c.id, want.domain)
      want.n, turn.room, turn.served, dealt = want.n - 1, turn.room - 1, true, true
    end
  end
  return dealt
end

local turns = {}
local limit = math.min(64, math.max(free, 0) + 16)
local due = call('ZRANGE', K.agenda, '-inf', now, 'BYSCORE', 'LIMIT', 0, limit)
local unwanted = free
for _, id in ipairs(due) do
  local c = find_crawl(id)
  if not c then
    call('ZREM', K.agenda, id)
  elseif is_held(c) or c.r.format ~= FORMAT then
    call('ZADD', K.agenda, now + 100, id)
  else
    local slots = c.r.spider and (fleet().spiders[c.r.spider] or 0) or NEVER
    move_due(c)
    trim_log(c)
    settle(c)
    if slots > 0 then send_parked(c) end
    local room = math.min(headroom(c), slots - c.r.backlog.fetch) - (live[id] or 0)
    local wants, wanted = {}, 0
    if room > 0 then wants, wanted = wants_of(c, math.max(unwanted, math.ceil(free / #due), 0)) end
    unwanted = unwanted - wanted
    turns[#turns + 1] = {c = c, room = room, wants = wants, has_worker = slots > 0}
  end
end

repeat
  local dealt = false
  for _, turn in ipairs(turns) do dealt = deal(turn) or dealt end
until not dealt

local starved = 0
for _, turn in ipairs(turns) do
  local c, hungry = turn.c, false
  schedule_touched(c)
  for _, want in ipairs(turn.wants) do hungry = hungry or want.n > 0 and turn.room > 0 end
  -- The second is a safety net, and what notices lost tickets, deadlines and abandoned cursors.
  local at = math.min(now + 1000, (first_score(c.key .. 'later')), c.r.state == 'running' and c.r.deadline or NEVER)
  if c.r.overflow then at = now end
  if turn.has_worker then at = math.min(at, (first_score(c.key .. 'parked'))) end
  if turn.room > 0 then
    for _, index in ipairs({'own', 'ready'}) do
      at = math.min(at, first_score(c.key .. index, '(' .. now + LEAD) - LEAD)
    end
  end
  c.attention = nil
  if hungry then starved = starved + 1 end
  -- A crawl that got no slot keeps its place at the head of the line.
  if not hungry or turn.served then call('ZADD', K.agenda, 'XX', hungry and now or math.max(at, now + 1), c.id) end
end
if #messages > 0 then call('PEXPIRE', K.tickets, 2 * UNANSWERED) end

local wake_at = math.min(first_score(K.agenda, '(' .. now), first_score(K.leases), now + 1000)
if #due == limit and starved < limit or starved > 0 and free <= 0 and held_back > 0 then wake_at = now end
return done(cmsgpack.pack({
  messages = messages, lapsed = lapsed, sleep = math.max(wake_at - now, 0), workers = fleet().workers,
  queues = call('HKEYS', K.queues), pinned = pinned,
}))
