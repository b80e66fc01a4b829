-- A page has up to four spellings (see seen.py). The first that is found claims its fingerprint, and gives the claim up
-- if the site refuses it. The hash `spellings` has, by fingerprint and a spelling's number, the packed group of a
-- spelling that waits for that, or '' for one that has been tried; and by fingerprint alone, while the claim is free,
-- the key under which the refused spelling is to be listed.

local function move_listing(crawl, part, from, to)
  local listing = call('HGET', crawl.prefix .. part, from)
  if listing then
    call('HSET', crawl.prefix .. part, to, listing)
    call('HDEL', crawl.prefix .. part, from)
  end
end

-- Returns whether the group's URL `i` takes over a free claim. If another spelling is the `holder`, it waits.
function take_free_claim(crawl, group, i, holder)
  local key, spelling = crawl.prefix .. 'spellings', group.spellings:byte(i)
  if spelling == holder or not (holder or crawl.record.spellings) then return false end
  local fingerprint = group.keys[i]:sub(1, 8)
  local own, free = unpack(call('HMGET', key, fingerprint .. spelling, fingerprint))
  if own then return false end
  if free then
    call('HSET', key, fingerprint .. spelling, '')
    call('HDEL', key, fingerprint)
    move_listing(crawl, 'failures', fingerprint, free)
    move_listing(crawl, 'skips', fingerprint, free)
  elseif holder then
    crawl.record.spellings = true
    call('HSET', key, fingerprint .. spelling, cmsgpack.pack({
      domain = group.domain, origin = group.origin, order = group.order, rest = group.rest,
      paths = {group.paths[i]}, keys = {group.keys[i]}, spellings = string.char(spelling),
    }))
  end
  return free
end

-- Removes and returns the groups of the spellings that wait for a fingerprint.
function take_waiting_spellings(crawl, fingerprint)
  local key, groups = crawl.prefix .. 'spellings', {}
  if not crawl.record.spellings then return groups end
  local fields = {fingerprint .. '0', fingerprint .. '1', fingerprint .. '2', fingerprint .. '3'}
  for i, packed in ipairs(call('HMGET', key, unpack(fields))) do
    if packed and packed ~= '' then
      call('HDEL', key, fields[i])
      groups[#groups + 1] = cmsgpack.unpack(packed)
    end
  end
  return groups
end

function give_up_claim(crawl, fingerprint, spelling)
  crawl.record.spellings = true
  call('HSET', crawl.prefix .. 'spellings', fingerprint .. spelling.number, '', fingerprint, spelling.key)
end
