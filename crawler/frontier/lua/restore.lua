#!lua
-- One step in bringing to life a crawl whose keys a checkpoint has just filled. ARGV[2] is its record.
-- While it has batches, a step moves some of their entries back to the frontier.
-- The last step stores the record. A crawl that was paused or stopped runs.
-- Arguments: crawl, draft_life, memory, memory_life.
-- Reply: the packed record for the next step, or nil after the last.

local STEP = 100

if find_crawl(args.crawl) then return nil end
load_record(keys.CRAWL .. args.crawl, nil, function() return cmsgpack.unpack(ARGV[2]) end)
local crawl = find_crawl(args.crawl)
local record = crawl.record

local id = call('SRANDMEMBER', crawl.prefix .. 'batches')
if id then
  local batch = find_batch(id)
  if not batch then return redis.error_reply('ERR a batch of ' .. record.name .. ' was dropped; restore it again') end
  local rest = math.max(0, batch.size - STEP)
  for index = rest + 1, batch.size do
    local domain, entry = take_row(crawl, batch, index)
    if domain then requeue(crawl, domain, entry) end
  end
  batch.size = rest
  if rest == 0 then
    -- The gates were not saved, so there is no place at one to give back.
    if batch.claim then batch.claim.gate = nil end
    end_batch(crawl, batch)
  end
  schedule_pending(crawl)
  local packed = cmsgpack.pack(record)
  record.gone = true
  write_records()
  for _, key in ipairs(keys_of(crawl)) do call('EXPIRE', key, args.draft_life) end
  return packed
end

if call('EXISTS', args.memory) == 1 then
  call('UNLINK', keys.MEMORY .. record.name) -- RENAME would free it while Redis waits
  call('RENAME', args.memory, keys.MEMORY .. record.name)
  call('EXPIRE', keys.MEMORY .. record.name, args.memory_life)
end
-- A new epoch makes workers forget which URLs they knew to be seen.
record.hold, record.epoch, record.revision, record.flight, record.state = nil, now, now, 0, 'stopped'
if not is_home(crawl) then
  -- It stays a draft until the home shard's orders come, which bring the options too.
  record.reason, record.revision, record.expires = nil, 0, now + args.draft_life * 1000
  crawl.expiring = true
  return save_and_reply(nil)
end
call('SET', keys.NAME .. record.name, crawl.id)
set_running(crawl)
update_state(crawl)
return save_and_reply(nil)
