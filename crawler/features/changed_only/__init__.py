"""`--changed-only`: stores only the pages that are new, changed or gone since the name's last crawl."""

from .feature import ChangedOnly

__all__ = ["ChangedOnly"]
