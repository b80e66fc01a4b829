-- The tables in which features keep their state. A crawl's record lists those that it has.

local COMMANDS = {set = 'HSET', claim = 'HSETNX'}
local BUCKET_BYTES = 1024
local LAST_MEMBER = '\255\255\255\255\255\255\255\255' -- a member is text, or a hash of eight bytes

-- A record goes to the first bucket that has room, of those that are named by ever longer starts of `name`.
local function pack_record(key, name, record)
  local length = 1
  while length < #name and call('HSTRLEN', key, name:sub(1, length)) >= BUCKET_BYTES do length = length + 1 end
  local bucket = name:sub(1, length)
  call('HSET', key, bucket, (call('HGET', key, bucket) or '') .. record)
end

local function write_table(crawl, write)
  local key = crawl.prefix .. write.table
  crawl.record.tables = crawl.record.tables or {}
  crawl.record.tables[write.table] = true
  if write.op == 'delete' then
    call('HDEL', key, write.key)
  elseif write.op == 'increment' then
    call('HINCRBY', key, write.key, write.number)
  elseif write.op == 'append' then
    call('HSET', key, write.key, ((call('HGET', key, write.key) or '') .. write.value):sub(-write.number))
  elseif write.op == 'pack' then
    pack_record(key, write.key, write.value)
  elseif write.op ~= 'add' then
    call(COMMANDS[write.op], key, write.key, write.value or '')
  elseif call('ZLEXCOUNT', key, '[' .. write.key, '[' .. write.key .. LAST_MEMBER) < write.number then
    call('ZADD', key, '0', write.key .. (write.value or ''))
  end
end

-- Makes a list of changes, each a `Write` of tables.py. A shared table is on the home shard.
function write_tables(crawl, writes)
  for _, write in ipairs(writes or NOTHING) do
    if is_home(crawl) or write.table:sub(1, #keys.SHARED) ~= keys.SHARED then
      write_table(crawl, write)
    else
      post(crawl, HOME, 'writes', write)
    end
  end
end

-- Returns the names of all of a crawl's keys but its record.
function keys_of(crawl)
  local names = {}
  for _, part in ipairs(keys.PARTS) do names[#names + 1] = crawl.prefix .. part end
  for name in pairs(crawl.record.tables or {}) do names[#names + 1] = crawl.prefix .. name end
  for shard = 0, (crawl.record.shards or 0) - 1 do names[#names + 1] = outbox_key(crawl, shard) end
  return names
end
