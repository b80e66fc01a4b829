-- The seen set. Exact dedup is a linear hash table of 8-byte fingerprints: it grows by splitting one bucket at a
-- time, so it needs no size up front, never pauses to rehash, and takes about 10 bytes a URL. A fingerprint's
-- last two bits are XORed with the number of the spelling that claimed it.

local BUCKET_SIZE = 48

local function load_bucket(crawl, index)
  crawl.buckets[index] = crawl.buckets[index] or {text = call('HGET', crawl.prefix .. 'seen', index) or ''}
  return crawl.buckets[index]
end

local function bucket_for(crawl, fingerprint)
  local hash = struct.unpack('>I4', fingerprint)
  local index = hash % crawl.record.round
  return load_bucket(crawl, index < crawl.record.split and hash % (2 * crawl.record.round) or index)
end

local function split_bucket(crawl)
  local record = crawl.record
  local old, new, stay, move = load_bucket(crawl, record.split), load_bucket(crawl, record.split + record.round), {}, {}
  for at = 1, #old.text, 8 do
    local side = struct.unpack('>I4', old.text, at) % (2 * record.round) == record.split and stay or move
    side[#side + 1] = old.text:sub(at, at + 7)
  end
  old.text, old.changed, new.text, new.changed = table.concat(stay), true, table.concat(move), true
  record.split = record.split + 1
  if record.split == record.round then record.round, record.split = 2 * record.round, 0 end
end

-- Under Bloom dedup the fingerprint is followed by its bit positions.
local function all_bits_set(crawl, key, command, ...)
  local fields = {}
  for at = 9, #key, 4 do
    for _, word in ipairs({command, 'u1', (struct.unpack('>I4', key, at)), ...}) do fields[#fields + 1] = word end
  end
  local bits = call(command == 'GET' and 'BITFIELD_RO' or 'BITFIELD', crawl.prefix .. 'bloom', unpack(fields))
  for _, value in ipairs(bits) do
    if value == 0 then return false end
  end
  return true
end

-- Returns the number of the spelling that has claimed a fingerprint, or nil.
local function holder_in(bucket, key)
  local start, at = key:sub(1, 7), 0
  while true do
    at = bucket.text:find(start, at + 1, true)
    if not at then return nil end
    local spelling = at % 8 == 1 and bit.bxor(bucket.text:byte(at + 7), key:byte(8))
    if spelling and spelling < 4 then return spelling end
  end
end

function is_seen(crawl, key)
  if crawl.limits.bloom then return all_bits_set(crawl, key, 'GET') end
  return holder_in(bucket_for(crawl, key), key) ~= nil
end

-- Adds a key to the seen set. Returns whether it is new and, if not, which spelling holds it, where that is known.
function add_seen(crawl, key, spelling)
  if crawl.limits.bloom then
    -- Redis gives a new string the room that it needs, and one that grows up to twice that.
    if crawl.record.seen == 0 then call('SETBIT', crawl.prefix .. 'bloom', crawl.limits.bloom - 1, 0) end
    if all_bits_set(crawl, key, 'SET', 1) then return false end
    crawl.record.seen = crawl.record.seen + 1
    return true
  end
  local bucket = bucket_for(crawl, key)
  local holder = holder_in(bucket, key)
  if holder then return false, holder end
  if spelling and spelling > 0 then key = key:sub(1, 7) .. string.char(bit.bxor(key:byte(8), spelling)) end
  bucket.text, bucket.changed = bucket.text .. key, true
  crawl.record.seen = crawl.record.seen + 1
  if crawl.record.seen % BUCKET_SIZE == 0 then split_bucket(crawl) end
  return true
end

function write_buckets(crawl)
  for index, each in pairs(crawl.buckets) do
    if each.changed then call('HSET', crawl.prefix .. 'seen', index, each.text) end
  end
end
