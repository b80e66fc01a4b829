#!lua flags=no-writes
-- Looks keys up in the seen set without adding them.
-- Arguments: crawl, keys.
-- Reply: a 1 or 0 for each key.

local crawl, answers = find_crawl(args.crawl), {}
for i, key in ipairs(args.keys) do answers[i] = crawl and is_seen(crawl, key) and 1 or 0 end
return answers
