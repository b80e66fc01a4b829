"""The store stage: the spider's pipelines, the database sinks, and then the batch's one commit."""
