-- Entries, and the indexes that lead from a Celery queue to a domain, to an origin, to its first entry.
-- An entry is "<origin> " + order (7 bytes) + arrival (5) + tried (1) + strikes (1) + the rest.
-- In the queue, where there are millions, the origin's number (4) stands for "<origin> ".
-- Anywhere else it is a row: "<domain>\0<entry>".

local function read_row(row)
  local gap = row:find('\0', 1, true)
  return row:sub(1, gap - 1), row:sub(gap + 1)
end

-- The origin, the depth (only under max_depth does the order start with it), arrival, tried and strikes.
local function read_entry(entry)
  local gap = entry:find(' ', 1, true)
  local depth, _, high, low, tried, strikes = struct.unpack('>I3I4BI4BB', entry, gap + 1)
  return entry:sub(1, gap - 1), depth, high * 2 ^ 32 + low, tried == 1, strikes
end

-- What all of an origin's members of the queue start with.
local function stem_of(c, domain, origin)
  return struct.pack('>I4', origin_record(c, domain, origin).number)
end

-- The members that start with `prefix`. No order or arrival is made of 255s alone.
local function range_of(prefix)
  return '[' .. prefix, '(' .. prefix .. ('\255'):rep(12)
end

local function member_of(c, domain, entry)
  local gap = entry:find(' ', 1, true)
  return stem_of(c, domain, entry:sub(1, gap - 1)) .. entry:sub(gap + 1)
end

local function entry_of(origin, member)
  return origin .. ' ' .. member:sub(5)
end

local function touch(c, domain)
  c.touched[domain] = c.touched[domain] or 'sooner'
end

local function unblock(c, domain, origin)
  call('ZADD', c.key .. 'runnable', 0, domain .. '\0' .. origin)
  touch(c, domain)
end

-- Takes an origin out of the running, until `at` or until something unblocks it.
local function block(c, domain, origin, at)
  call('ZREM', c.key .. 'runnable', domain .. '\0' .. origin)
  if at then
    call('ZADD', c.key .. 'later', 'LT', at, domain .. '\0' .. origin)
    attend(c, at)
  end
end

local function next_origin(c, domain, after)
  local from = after and '(' .. domain .. '\0' .. after or '[' .. domain .. '\0'
  local row = call('ZRANGE', c.key .. 'runnable', from, '(' .. domain .. '\1', 'BYLEX', 'LIMIT', 0, 1)[1]
  if row then return row:sub(#domain + 2) end
  return after and next_origin(c, domain)
end

local function count_queued(c, domain, n)
  local d = domain_record(c, domain)
  d.queued, c.r.queued = d.queued + n, c.r.queued + n
end

-- Open entries are those with no outcome yet, whether queued or leased. The crawl is done when there are none.
local function count_open(c, domain, origin, depth, n)
  local d, r = domain_record(c, domain), c.r
  r.active = r.active + (d.open + n > 0 and 1 or 0) - (d.open > 0 and 1 or 0)
  d.open, r.open = d.open + n, r.open + n
  if c.terms.levelled then
    local o, level = origin_record(c, domain, origin), tostring(depth)
    o.levels = o.levels or {}
    o.levels[level] = (o.levels[level] or 0) + n
    if o.levels[level] == 0 then
      o.levels[level] = nil
      if d.queued > 0 then unblock(c, domain, origin) end
    end
  end
end

local function requeue(c, domain, entry, at)
  count_queued(c, domain, 1)
  if at then
    call('ZADD', c.key .. 'later', at, domain .. '\0' .. entry)
    attend(c, at)
  else
    call('ZADD', c.key .. 'queue', 0, member_of(c, domain, entry))
    unblock(c, domain, (read_entry(entry)))
  end
end

local function has_own_queue(c, domain)
  if call('HEXISTS', K.queues, domain) == 1 then return true end
  if call('HLEN', K.queues) >= fleet().queues then return false end
  call('HSET', K.queues, domain, c.id)
  call('PEXPIRE', K.queues, SILENCE, 'NX')
  return true
end

-- Files a domain under the time at which its gate opens. `how` is 'sooner', which keeps its place in line if it has
-- one, 'exact', or a time before which it must not come up.
local function schedule(c, domain, how)
  c.touched[domain] = nil
  local index, other = c.key .. 'ready', c.key .. 'own'
  local d = load(c.key .. 'domains', domain)
  -- With nothing queued it would earn no ticket, and so stand at the head of the line for ever.
  if not d or d.queued == 0 or not next_origin(c, domain) then
    if call('ZREM', index, domain) == 0 then call('ZREM', other, domain) end
    return
  end
  if has_own_queue(c, domain) then index, other = other, index end
  wait_at_gate(c, domain)
  local at = math.max(now, (next_start(c, domain)), tonumber(how) or 0)
  if how == 'sooner' then call('ZADD', index, 'LT', at, domain) else call('ZADD', index, at, domain) end
  call('ZREM', other, domain)
  attend(c, at - AHEAD / 2)
end

local function schedule_touched(c)
  for domain, how in pairs(c.touched) do schedule(c, domain, how) end
end

-- How many more requests the crawl's state and budgets let it start.
local function headroom(c)
  local r, terms = c.r, c.terms
  -- Until it has opened, the scope lacks some seeds and the spider may not have logged in.
  if r.state ~= 'running' or not r.opened or r.log_full then return 0 end
  if r.overflow then return 0 end -- it may hold what must go first
  if r.backlog.parse + r.backlog.store >= math.max(16, fleet().slots) then return 0 end
  return math.min(
    (terms.max_in_flight or NEVER) - r.flight,
    (terms.max_pages or NEVER) - r.pages - r.reserved,
    (terms.max_requests or NEVER) - r.requests,
    (r.deadline or NEVER) > now and NEVER or 0
  )
end
