"""The work of the tasks: fetch, parse and store a batch; open and close a crawl."""
