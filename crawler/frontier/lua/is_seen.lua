#!lua flags=no-writes
-- Looks keys up in the seen set without adding them.

local c, answers = find_crawl(args.crawl), {}
for i, key in ipairs(args.keys) do answers[i] = c and is_seen(c, key) and 1 or 0 end
return answers
