"""The `trap` warning and `--skip trap`. Only `feature` knows of a crawl; the other modules decide, and do no I/O."""

from .feature import Traps

__all__ = ["Traps"]
