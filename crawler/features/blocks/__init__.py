"""Waits out a site that has begun to refuse the crawl."""

from .feature import Blocks

__all__ = ["Blocks"]
