#!lua flags=allow-oom
-- Notes which page of a suspect batch is being worked on, so that a lapse blames that page alone.
-- Arguments: batch, owner, page.
-- Reply: 1, or 0 if the batch is lost.

local batch = owned_batch()
if batch then batch.at = args.page end
return save_and_reply(batch and 1 or 0)
