"""Reading bodies: links, robots.txt, sitemaps, rules and clean text."""
