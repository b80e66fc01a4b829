"""Finds users' spiders, checks them, and calls their hooks."""
