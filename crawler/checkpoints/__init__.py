"""Snapshots of a crawl, for when Redis itself is lost."""
