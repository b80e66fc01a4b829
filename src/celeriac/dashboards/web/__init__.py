"""Flower, and what celeriac adds to it."""
