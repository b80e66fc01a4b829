-- Claims new URLs and queues them.

local MAX_REFERRERS = 100

-- A failure starts with its reason, by which they are counted.
local function unlist_failure(c, fingerprint)
  local failure = call('HGET', c.key .. 'failures', fingerprint)
  if not failure then return false end
  call('HDEL', c.key .. 'failures', fingerprint)
  call('HINCRBY', c.key .. 'stats', 'failed ' .. failure:match('^%S+'), -1)
  return true
end

local function list_failure(c, fingerprint, failure)
  unlist_failure(c, fingerprint)
  call('HSET', c.key .. 'failures', fingerprint, failure)
  call('HINCRBY', c.key .. 'stats', 'failed ' .. failure:match('^%S+'), 1)
end

-- Under max_depth, a URL that is found by a shorter path while it is still queued moves to that depth.
local function take_from_deeper(c, group, fingerprint)
  local place = call('HGET', c.key .. 'depths', fingerprint)
  if not place then return false end
  local depth = struct.unpack('>I3', place)
  if depth <= struct.unpack('>I3', group.order) then return false end
  local from, to = range_of(stem_of(c, group.domain, group.origin) .. place)
  if call('ZREMRANGEBYLEX', c.key .. 'queue', from, to) == 0 then return false end
  count_queued(c, group.domain, -1)
  count_open(c, group.domain, group.origin, depth, -1)
  return true
end

-- A group is URLs of one origin that differ only in their paths. `keys` and `paths` run side by side.
-- With `force` they are queued even if seen; with `revive`, only if they are listed as failures.
local function admit_group(c, group, verdicts)
  local r, added, new, stem = c.r, 0, 0, nil
  for i, key in ipairs(group.keys) do
    local fingerprint, take, moved = key:sub(1, 8), nil, false
    if group.revive then
      take = unlist_failure(c, fingerprint)
    else
      take = see(c, key) or group.force
      moved = not take and c.terms.levelled and take_from_deeper(c, group, fingerprint)
    end
    if take or moved then
      r.arrivals, added, new = r.arrivals + 1, added + 1, new + (take and 1 or 0)
      if not stem then
        local d = domain_record(c, group.domain)
        d.outside = group.outside and (d.outside or d.origins == 0) or nil
        stem = stem_of(c, group.domain, group.origin)
      end
      local place = group.order .. struct.pack('>BI4', r.arrivals / 2 ^ 32, r.arrivals % 2 ^ 32)
      call('ZADD', c.key .. 'queue', 0, stem .. place .. '\0\0' .. group.paths[i] .. ' ' .. group.rest)
      if c.terms.levelled then call('HSET', c.key .. 'depths', fingerprint, place) end
      if group.force then call('HDEL', c.key .. 'redirects', group.listed) end
    end
    verdicts[#verdicts + 1] = take and '1' or '0'
  end
  if added > 0 then
    count_queued(c, group.domain, added)
    count_open(c, group.domain, group.origin, struct.unpack('>I3', group.order), added)
    unblock(c, group.domain, group.origin)
  end
  return new
end

-- Returns a '1' for each URL that was queued and a '0' for each that had been seen, in order.
local function admit(c, found)
  local verdicts, new = {}, 0
  for mark, value in pairs(found.marks or {}) do
    if call('HSET', c.key .. 'marks', mark, value) == 1 then c.r.marks = c.r.marks + 1 end
  end
  for _, group in ipairs(found.groups or {}) do new = new + admit_group(c, group, verdicts) end
  for _, key in ipairs(found.refused or {}) do see(c, key) end
  for fingerprint, skip in pairs(found.skips or {}) do call('HSET', c.key .. 'skips', fingerprint, skip) end
  for _, pair in ipairs(found.referrers or {}) do
    local link = pair:sub(1, 8)
    if call('ZLEXCOUNT', c.key .. 'referrers', '[' .. link, '(' .. link .. '\255') < MAX_REFERRERS then
      call('ZADD', c.key .. 'referrers', 0, pair)
    end
  end
  if new > 0 then call('HINCRBY', c.key .. 'stats', 'urls_enqueued', new) end
  if new < #verdicts then call('HINCRBY', c.key .. 'stats', 'urls_filtered', #verdicts - new) end
  return table.concat(verdicts)
end

-- URLs that skip the seen set cannot be admitted ahead of their commit, which may be repeated. What is too much for
-- one script is set aside whole, counts as queued, and is admitted by the dispatchers.
local function defer(c, part)
  local r = c.r
  call('RPUSH', c.key .. 'overflow', part.packed)
  r.overflow, r.open, r.queued = (r.overflow or 0) + 1, r.open + part.size, r.queued + part.size
  return ('1'):rep(part.size)
end

local function admit_deferred(c)
  local r = c.r
  local size = #admit(c, cmsgpack.unpack(call('LPOP', c.key .. 'overflow')))
  r.overflow, r.open, r.queued = r.overflow > 1 and r.overflow - 1 or nil, r.open - size, r.queued - size
end
