"""`--skip soft-404`: stores no missing page that says 200."""

from .feature import SkipSoft404

__all__ = ["SkipSoft404"]
