-- Claims new URLs and queues them.

-- A failure starts with its reason, by which they are counted.
function remove_failure(crawl, fingerprint)
  local failure = call('HGET', crawl.prefix .. 'failures', fingerprint)
  if not failure then return false end
  call('HDEL', crawl.prefix .. 'failures', fingerprint)
  call('HINCRBY', crawl.prefix .. 'stats', 'failed ' .. failure:match('^%S+'), -1)
  return true
end

function add_failure(crawl, fingerprint, failure)
  remove_failure(crawl, fingerprint)
  call('HSET', crawl.prefix .. 'failures', fingerprint, failure)
  call('HINCRBY', crawl.prefix .. 'stats', 'failed ' .. failure:match('^%S+'), 1)
end

-- Under max_depth, a URL that is found by a shorter path while it is still queued moves to that depth.
local function take_from_deeper(crawl, group, fingerprint)
  local place = call('HGET', crawl.prefix .. 'depths', fingerprint)
  if not place then return false end
  local depth = struct.unpack('>I3', place)
  if depth <= struct.unpack('>I3', group.order) then return false end
  local from, to = prefix_range(queue_prefix(crawl, group.domain, group.origin) .. place)
  if call('ZREMRANGEBYLEX', crawl.prefix .. 'queue', from, to) == 0 then return false end
  count_queued(crawl, group.domain, -1)
  count_open(crawl, group.domain, group.origin, depth, -1)
  return true
end

-- Queues the new URLs of a `Group` of found.py, and returns how many they were.
local function admit_group(crawl, group, queued_flags)
  local record, added, new, prefix = crawl.record, 0, 0, nil
  for i, key in ipairs(group.keys) do
    local fingerprint = key:sub(1, 8)
    local is_new, moved
    if group.revive then
      is_new = remove_failure(crawl, fingerprint)
      if is_new and record.spellings then call('HDEL', crawl.prefix .. 'spellings', fingerprint) end
    else
      local holder
      is_new, holder = add_seen(crawl, key, group.spellings and group.spellings:byte(i))
      is_new = is_new or group.force
      moved = not is_new and crawl.limits.levelled and take_from_deeper(crawl, group, fingerprint)
      if not (is_new or moved) and group.spellings then is_new = take_free_claim(crawl, group, i, holder) end
    end
    if is_new or moved then
      record.arrivals, added, new = record.arrivals + 1, added + 1, new + (is_new and 1 or 0)
      if not prefix then
        local domain_record = load_domain(crawl, group.domain)
        domain_record.outside = group.outside and (domain_record.outside or domain_record.origins == 0) or nil
        prefix = queue_prefix(crawl, group.domain, group.origin)
      end
      local place = group.order .. struct.pack('>BI4', record.arrivals / 2 ^ 32, record.arrivals % 2 ^ 32)
      call('ZADD', crawl.prefix .. 'queue', 0, prefix .. place .. '\0\0' .. group.paths[i] .. ' ' .. group.rest)
      if crawl.limits.levelled then call('HSET', crawl.prefix .. 'depths', fingerprint, place) end
      if group.revisits then call('HDEL', crawl.prefix .. 'redirects', group.revisits) end
      if group.revisits or record.skips_links then
        call('HDEL', crawl.prefix .. 'skips', group.revisits or fingerprint)
      end
    end
    queued_flags[#queued_flags + 1] = is_new and '1' or '0'
  end
  if added > 0 then
    -- A running mean of the entries' sizes, by which the queue's is judged.
    local bytes, mean = #group.paths[1] + #group.rest, record.entry_bytes or 0
    record.entry_bytes = mean + (bytes - mean) * added / (record.open + added)
    count_queued(crawl, group.domain, added)
    count_open(crawl, group.domain, group.origin, struct.unpack('>I3', group.order), added)
    unblock(crawl, group.domain, group.origin)
  end
  return new
end

-- Returns a '1' for each URL that was queued and a '0' for each that had been seen, in order.
function admit(crawl, found)
  local queued_flags, new = {}, 0
  for grant, value in pairs(found.marks or {}) do
    if call('HSET', crawl.prefix .. 'marks', grant, value) == 1 then crawl.record.marks = crawl.record.marks + 1 end
  end
  for _, group in ipairs(found.groups or {}) do new = new + admit_group(crawl, group, queued_flags) end
  for _, key in ipairs(found.refused or {}) do add_seen(crawl, key) end
  -- A URL that was queued has an outcome of its own, and one that is skipped here may yet be queued by another link.
  for key, skip in pairs(found.skips or {}) do
    if not is_seen(crawl, key) then
      call('HSET', crawl.prefix .. 'skips', key:sub(1, 8), skip)
      crawl.record.skips_links = true
    end
  end
  write_tables(crawl, found.writes)
  if new > 0 then call('HINCRBY', crawl.prefix .. 'stats', 'urls_enqueued', new) end
  if new < #queued_flags then call('HINCRBY', crawl.prefix .. 'stats', 'urls_filtered', #queued_flags - new) end
  return table.concat(queued_flags)
end

-- URLs that skip the seen set cannot be admitted ahead of their commit, which may be repeated. What is too much for
-- one script is set aside whole, counts as queued, and is admitted by the dispatchers.
function defer_admission(crawl, part)
  local record = crawl.record
  call('RPUSH', crawl.prefix .. 'overflow', part.packed)
  record.overflow = (record.overflow or 0) + 1
  record.open, record.queued = record.open + part.size, record.queued + part.size
  return ('1'):rep(part.size)
end

function admit_deferred(crawl)
  local record = crawl.record
  local size = #admit(crawl, cmsgpack.unpack(call('LPOP', crawl.prefix .. 'overflow')))
  record.overflow = record.overflow > 1 and record.overflow - 1 or nil
  record.open, record.queued = record.open - size, record.queued - size
end
