"""Reads the Retry-After header."""

import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

MAX_RETRY_AFTER = 600


def _moment(date: str) -> float | None:
    try:
        return mktime_tz(parts) if (parts := parsedate_tz(date)) else None
    except (ValueError, OverflowError):
        return None


def retry_after(status: int, headers: Mapping[str, str]) -> float | None:
    """Returns the seconds of quiet that an error response asks for."""
    value = headers.get("Retry-After", "").strip() if status >= 400 else ""
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return min(float(value), MAX_RETRY_AFTER)
    if not value or (until := _moment(value)) is None:
        return None
    # Measured against the server's own clock where it tells it, since ours may differ.
    return max(0, min(until - (_moment(headers.get("Date", "")) or time.time()), MAX_RETRY_AFTER))
