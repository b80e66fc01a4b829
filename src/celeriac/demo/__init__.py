"""A small shop to crawl, for `celeriac demo` and the tutorial."""
