"""What can be asked about a crawl. Nothing here changes one."""
