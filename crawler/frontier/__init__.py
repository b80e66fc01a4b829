"""Everything that lives in Redis. `keys` has the map, and `lua/` one script for each operation."""
