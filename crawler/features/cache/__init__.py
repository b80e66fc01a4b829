"""`--cache`. `feature` decides what is kept and when it is used, and `store` has the files."""

from .feature import Cache

__all__ = ["Cache"]
