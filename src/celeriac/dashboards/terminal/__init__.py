"""`celeriac top`."""
