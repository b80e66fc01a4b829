"""Starts a crawl, finds it again, steers it through its handle, and exports its items."""
