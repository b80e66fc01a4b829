#!lua flags=allow-oom
-- Notes which page of a suspect batch is being worked on, so that a lapse blames that page alone.

local b = owned_batch()
if b then b.at = args.page end
return done(b and 1 or 0)
