"""Times as users see them."""

import time
from datetime import UTC, datetime


def timestamp(milliseconds: float | None = None) -> str:
    """ISO 8601 in UTC, to the millisecond; by default, now."""
    seconds = time.time() if milliseconds is None else milliseconds / 1000
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
