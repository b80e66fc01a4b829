"""Turning one request into one response."""
