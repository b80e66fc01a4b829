"""Makes items of a page with no code from the user: the page record, rules, and clean text."""
