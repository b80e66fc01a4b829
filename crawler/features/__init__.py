"""Features: what an option adds to a crawl, one module each. `base` has the points where the stages call them."""
