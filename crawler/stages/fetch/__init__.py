"""The fetch stage. `batch` leases URLs one after another, and `page` makes the request for each."""
