"""Parsers for what servers send: HTML, JSON, robots.txt and sitemaps."""
