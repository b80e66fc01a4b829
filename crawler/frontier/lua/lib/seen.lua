-- The seen set. Exact dedup is a linear hash table of 8-byte fingerprints: it grows by splitting one bucket at a
-- time, so it needs no size up front, never pauses to rehash, and takes about 10 bytes a URL. A fingerprint's
-- last two bits are XORed with the number of the spelling that claimed it.

local BUCKET_SIZE = 32

-- Returns a bucket's fingerprints. The script keeps them in `buckets`, and notes in `changed` which to write.
local function load_bucket(crawl, index)
  if not crawl.buckets then crawl.buckets, crawl.changed = {}, {} end
  crawl.buckets[index] = crawl.buckets[index] or call('HGET', crawl.prefix .. 'seen', digits(index)) or ''
  return crawl.buckets[index]
end

local function bucket_of(record, fingerprint)
  local hash = struct.unpack('>I4', fingerprint)
  local index = hash % record.round
  return index < record.split and hash % (2 * record.round) or index
end

-- Reads the buckets of all the keys of some groups in one command.
function preload_buckets(crawl, groups)
  if crawl.limits.bloom then return end
  if not crawl.buckets then crawl.buckets, crawl.changed = {}, {} end
  local buckets, indexes, fields, n = crawl.buckets, {}, {}, 0
  for _, group in ipairs(groups) do
    for _, key in ipairs(group.keys) do
      local index = bucket_of(crawl.record, key)
      if buckets[index] == nil and n < MOST_ARGUMENTS then
        n = n + 1
        indexes[n], fields[n], buckets[index] = index, digits(index), false
      end
    end
  end
  for i, text in ipairs(n > 0 and call('HMGET', crawl.prefix .. 'seen', unpack(fields)) or {}) do
    buckets[indexes[i]] = text or ''
  end
end

local function split_bucket(crawl)
  local record = crawl.record
  local old, new, stay, move = record.split, record.split + record.round, {}, {}
  local text = load_bucket(crawl, old)
  for at = 1, #text, 8 do
    local side = struct.unpack('>I4', text, at) % (2 * record.round) == old and stay or move
    side[#side + 1] = text:sub(at, at + 7)
  end
  crawl.buckets[old], crawl.buckets[new] = table.concat(stay), table.concat(move)
  crawl.changed[old], crawl.changed[new] = true, true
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
    at = bucket:find(start, at + 1, true)
    if not at then return nil end
    local spelling = at % 8 == 1 and bit.bxor(bucket:byte(at + 7), key:byte(8))
    if spelling and spelling < 4 then return spelling end
  end
end

function is_seen(crawl, key)
  if crawl.limits.bloom then return all_bits_set(crawl, key, 'GET') end
  return holder_in(load_bucket(crawl, bucket_of(crawl.record, key)), key) ~= nil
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
  local index = bucket_of(crawl.record, key)
  local bucket = load_bucket(crawl, index)
  local holder = holder_in(bucket, key)
  if holder then return false, holder end
  if spelling and spelling > 0 then key = key:sub(1, 7) .. string.char(bit.bxor(key:byte(8), spelling)) end
  crawl.buckets[index], crawl.changed[index] = bucket .. key, true
  crawl.record.seen = crawl.record.seen + 1
  if crawl.record.seen % BUCKET_SIZE == 0 then split_bucket(crawl) end
  return true
end

function write_buckets(crawl)
  if not crawl.changed then return end
  local changes, n = {}, 0
  for index in pairs(crawl.changed) do
    changes[n + 1], changes[n + 2], n = digits(index), crawl.buckets[index], n + 2
  end
  call_with('HSET', crawl.prefix .. 'seen', changes)
end
