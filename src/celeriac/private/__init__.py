"""The private fleet: a Redis server, workers and beat that last as long as one command or one `with` block."""
