"""Measures celeriac, and its peers beside it, on loopback. See docs/performance.md."""
