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

-- For a URL that is fetched again. One that a cookie check sends back to has looked like a loop until then.
local function forget_redirect(crawl, fingerprint)
  call('HDEL', crawl.prefix .. 'redirects', fingerprint)
  local failure = call('HGET', crawl.prefix .. 'failures', fingerprint)
  if failure and failure:match('^%S+') == 'redirect-loop' then remove_failure(crawl, fingerprint) end
end

local PATHS_IN_A_MEMBER = 16

-- Returns whether the group's URL `i` is to be queued, and whether it is new to the crawl.
local function claim_url(crawl, group, i)
  local key = group.keys[i]
  if group.revive then
    local has_failed = remove_failure(crawl, key:sub(1, 8))
    if has_failed and crawl.record.spellings then call('HDEL', crawl.prefix .. 'spellings', key:sub(1, 8)) end
    if has_failed and crawl.record.shards then crawl.record.revivals = (crawl.record.revivals or 0) + 1 end
    return has_failed, has_failed
  end
  local is_new, holder = add_seen(crawl, key, group.spellings and group.spellings:byte(i))
  if is_new or group.force then return true, true end
  if crawl.limits.levelled and take_from_deeper(crawl, group, key:sub(1, 8)) then return true, false end
  is_new = group.spellings and take_free_claim(crawl, group, i, holder)
  return is_new, is_new
end

-- Adds the members for some of a group's paths, which have just arrived, to the arguments of a ZADD.
local function queue_paths(crawl, group, paths, members)
  local record, domain_record = crawl.record, load_domain(crawl, group.domain)
  local is_scheduled = domain_record.runnable == group.origin and domain_record.queued > 0
  domain_record.outside = group.outside and (domain_record.outside or domain_record.origins == 0) or nil
  local head = queue_prefix(crawl, group.domain, group.origin) .. group.order
  -- Under max_depth an entry may have to be moved, so each is a member by itself.
  local step = crawl.limits.levelled and 1 or PATHS_IN_A_MEMBER
  for first = 1, #paths, step do
    local some, n = table.concat(paths, '\n', first, math.min(first + step - 1, #paths)), #members
    members[n + 1] = '0'
    members[n + 2] = head .. pack_arrival(record.arrivals - #paths + first) .. '\0\0' .. some .. ' ' .. group.rest
  end
  -- A running mean of the entries' sizes, by which the queue's is judged.
  local bytes, mean = #paths[1] + #group.rest, record.entry_bytes or 0
  record.entry_bytes = mean + (bytes - mean) * #paths / (record.open + #paths)
  count_queued(crawl, group.domain, #paths)
  count_open(crawl, group.domain, group.origin, struct.unpack('>I3', group.order), #paths)
  if not is_scheduled then unblock(crawl, group.domain, group.origin) end
end

-- Claims the URLs of a `Group` of found.py, and returns how many of them were new.
local function admit_group(crawl, group, queued_flags, members)
  local record, paths, new = crawl.record, {}, 0
  for i, key in ipairs(group.keys) do
    local is_queued, is_new = claim_url(crawl, group, i)
    if is_queued then
      record.arrivals, paths[#paths + 1], new = record.arrivals + 1, group.paths[i], new + (is_new and 1 or 0)
      if crawl.limits.levelled then
        call('HSET', crawl.prefix .. 'depths', key:sub(1, 8), group.order .. pack_arrival(record.arrivals))
      end
      if group.revisits then forget_redirect(crawl, group.revisits) end
      if group.revisits or record.skips_links then
        call('HDEL', crawl.prefix .. 'skips', group.revisits or key:sub(1, 8))
      end
    end
    queued_flags[#queued_flags + 1] = is_new and '1' or '0'
  end
  if paths[1] then queue_paths(crawl, group, paths, members) end
  return new
end

-- Queues the new URLs of this shard's groups, and posts the others to theirs.
local function admit_groups(crawl, groups, queued_flags)
  local own, domains, members, new, offered = {}, {}, {}, 0, 0
  for _, group in ipairs(groups) do
    group.shard = shard_elsewhere(crawl, group.domain)
    if not group.shard then own[#own + 1], domains[#own + 1] = group, group.domain end
  end
  preload_records(crawl.domains, domains)
  preload_buckets(crawl, own)
  for _, group in ipairs(groups) do
    if group.shard then
      post(crawl, group.shard, 'groups', group)
      queued_flags[#queued_flags + 1] = ('1'):rep(#group.keys)
    else
      new, offered = new + admit_group(crawl, group, queued_flags, members), offered + #group.keys
    end
    -- The next group may have to move one of these.
    if crawl.limits.levelled then
      call_with('ZADD', crawl.prefix .. 'queue', members)
      members = {}
    end
  end
  call_with('ZADD', crawl.prefix .. 'queue', members)
  if new > 0 then call('HINCRBY', crawl.prefix .. 'stats', 'urls_enqueued', digits(new)) end
  if new < offered then call('HINCRBY', crawl.prefix .. 'stats', 'urls_filtered', digits(offered - new)) end
end

-- Admits a `Part` of found.py. Returns a '1' for each URL that was queued or posted, and a '0' for each that had been
-- seen, in order.
function admit(crawl, found)
  local record, queued_flags = crawl.record, {}
  for grant, value in pairs(found.marks or {}) do
    if not is_home(crawl) then
      post(crawl, HOME, 'grants', {grant, value})
    elseif call('HSET', crawl.prefix .. 'marks', grant, value) == 1 then
      record.marks = record.marks + 1
    end
  end
  record.marks = math.max(record.marks, found.grants_version or 0)
  admit_groups(crawl, found.groups or {}, queued_flags)
  for _, key in ipairs(found.refused or {}) do add_seen(crawl, key) end
  -- A URL that was queued has an outcome of its own, and one that is skipped here may yet be queued by another link.
  for key, skip in pairs(found.skips or {}) do
    if not is_seen(crawl, key) then
      call('HSET', crawl.prefix .. 'skips', key:sub(1, 8), skip)
      crawl.record.skips_links = true
    end
  end
  for key, failure in pairs(found.failures or {}) do add_failure(crawl, key, failure) end
  write_tables(crawl, found.writes)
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
