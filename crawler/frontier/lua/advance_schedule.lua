#!lua flags=allow-oom
-- Moves a schedule on to its next due time, unless it has been moved on, changed or removed since the caller read it.
-- `old` and `new` are its packed record.
-- Arguments: name, due, old, next_due, new.
-- Reply: 1 if it was moved on, or else 0.

if tonumber(call('ZSCORE', keys.TIMETABLE, args.name)) ~= args.due then return 0 end
if call('HGET', keys.SCHEDULES, args.name) ~= args.old then return 0 end
call('ZADD', keys.TIMETABLE, digits(args.next_due), args.name)
call('HSET', keys.SCHEDULES, args.name, args.new)
return 1
