-- The seen set. Exact dedup is a linear hash table of 8-byte fingerprints: it grows by splitting one bucket at a
-- time, so it needs no size up front, never pauses to rehash, and takes about 10 bytes a URL.

local BUCKET_SIZE = 48

local function bucket(c, index)
  c.buckets[index] = c.buckets[index] or {text = call('HGET', c.key .. 'seen', index) or ''}
  return c.buckets[index]
end

local function bucket_for(c, fingerprint)
  local hash = struct.unpack('>I4', fingerprint)
  local index = hash % c.r.round
  return bucket(c, index < c.r.split and hash % (2 * c.r.round) or index)
end

local function split_bucket(c)
  local r = c.r
  local old, new, stay, move = bucket(c, r.split), bucket(c, r.split + r.round), {}, {}
  for at = 1, #old.text, 8 do
    local side = struct.unpack('>I4', old.text, at) % (2 * r.round) == r.split and stay or move
    side[#side + 1] = old.text:sub(at, at + 7)
  end
  old.text, old.changed, new.text, new.changed = table.concat(stay), true, table.concat(move), true
  r.split = r.split + 1
  if r.split == r.round then r.round, r.split = 2 * r.round, 0 end
end

-- Under Bloom dedup the fingerprint is followed by its bit positions.
local function all_bits_set(c, key, command, ...)
  local fields = {}
  for at = 9, #key, 4 do
    for _, word in ipairs({command, 'u1', (struct.unpack('>I4', key, at)), ...}) do fields[#fields + 1] = word end
  end
  for _, bit in ipairs(call(command == 'GET' and 'BITFIELD_RO' or 'BITFIELD', c.key .. 'bloom', unpack(fields))) do
    if bit == 0 then return false end
  end
  return true
end

local function is_seen(c, key)
  if c.terms.bloom then return all_bits_set(c, key, 'GET') end
  return bucket_for(c, key).text:find(key, 1, true) ~= nil
end

-- Returns whether the key is new.
local function see(c, key)
  if c.terms.bloom then
    -- Redis gives a new string the room that it needs, and one that grows up to twice that.
    if c.r.seen == 0 then call('SETBIT', c.key .. 'bloom', c.terms.bloom - 1, 0) end
    if all_bits_set(c, key, 'SET', 1) then return false end
    c.r.seen = c.r.seen + 1
    return true
  end
  local home = bucket_for(c, key)
  if home.text:find(key, 1, true) then return false end
  home.text, home.changed = home.text .. key, true
  c.r.seen = c.r.seen + 1
  if c.r.seen % BUCKET_SIZE == 0 then split_bucket(c) end
  return true
end

local function write_buckets(c)
  for index, each in pairs(c.buckets) do
    if each.changed then call('HSET', c.key .. 'seen', index, each.text) end
  end
end
