"""Where items go: files and databases."""
