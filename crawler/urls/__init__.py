"""What a URL is, when two are the same, and which of them a crawl wants."""
