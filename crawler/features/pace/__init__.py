"""A pace that adapts. `rate` and `crowding` decide on it, and `feature` ties them to the fetch stage."""

from .feature import AdaptivePace

__all__ = ["AdaptivePace"]
