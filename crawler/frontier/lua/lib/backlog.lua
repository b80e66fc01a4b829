-- The bytes of a crawl's batches that wait to be parsed, `parse_bytes`, and to be stored, `store_bytes`.

-- Returns the most that each of the two may be. The record has a lower limit while Redis is short of memory.
function backlog_limit(record)
  return math.min(record.backlog_limit or NEVER, math.max(fleet().workers, 2) * 16 * 2 ^ 20)
end

-- Counts what a batch that is being parsed is expected to leave for the store stage, in place of any earlier figure.
function reserve_bytes(crawl, batch, bytes)
  crawl.record.store_bytes = (crawl.record.store_bytes or 0) - (batch.reserved or 0) + (bytes or 0)
  batch.reserved = bytes
end

-- Moves a batch's bytes from its present stage's count to that of `stage`, for which its data must be in place.
function count_bytes(crawl, batch, stage)
  local record = crawl.record
  if batch.bytes then record[batch.stage .. '_bytes'] = record[batch.stage .. '_bytes'] - batch.bytes end
  if batch.reserved then reserve_bytes(crawl, batch, nil) end
  batch.bytes = (stage == 'parse' or stage == 'store') and call('STRLEN', keys.DATA .. batch.id) or nil
  if batch.bytes then record[stage .. '_bytes'] = (record[stage .. '_bytes'] or 0) + batch.bytes end
  if stage == 'store' then record.parsed_bytes = batch.bytes end
end

-- Says whether the crawl must fetch nothing for now, for the sake of Redis's memory.
function lacks_room(record)
  return record.redis_full or (record.parse_bytes or 0) >= backlog_limit(record)
end
