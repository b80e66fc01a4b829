"""What a page says, for search indexes and language models: its text, its Markdown and its metadata."""
