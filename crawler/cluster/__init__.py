"""Holds together a crawl that is spread over a cluster's shards. On a single server none of it has anything to do."""
