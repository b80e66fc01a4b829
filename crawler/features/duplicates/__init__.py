"""`--skip duplicate`: stores the same content once, under its canonical URL."""

from .feature import SkipDuplicates

__all__ = ["SkipDuplicates"]
