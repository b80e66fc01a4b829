"""What a worker process keeps between tasks: its open crawls and its leases. `engine` is the way in."""
