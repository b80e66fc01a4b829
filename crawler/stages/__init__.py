"""What a worker does with a ticket or a batch. `engine` is the way in."""
