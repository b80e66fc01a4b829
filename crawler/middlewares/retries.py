"""What is worth another try, and when."""

import random
import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz

from ..fetching.protocol import FetchError
from ..request import Request
from ..response import Response
from ..spider import Retry, Send, Spider

MAX_RETRY_AFTER = 600
MAX_BACKOFF = 60
TRANSIENT_REASONS = frozenset({"timeout", "connection", "dns", "proxy"})


def is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500


def backoff(tries: int) -> float:
    """Seconds to wait after the last of `tries`."""
    return float(min(MAX_BACKOFF, 2 ** (max(tries, 1) - 1))) * random.uniform(1, 1.5)


def _moment(date: str) -> float | None:
    try:
        return mktime_tz(parts) if (parts := parsedate_tz(date)) else None
    except (ValueError, OverflowError):
        return None


def retry_after(status: int, headers: Mapping[str, str]) -> float | None:
    """The seconds of quiet that an error response asks for."""
    value = headers.get("Retry-After", "").strip() if status >= 400 else ""
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return min(float(value), MAX_RETRY_AFTER)
    if not value or (until := _moment(value)) is None:
        return None
    # Measured against the server's own clock where it tells it, since ours may differ.
    return max(0, min(until - (_moment(headers.get("Date", "")) or time.time()), MAX_RETRY_AFTER))


class RetryTransient:
    """Asks for the page again after trouble that may pass, unless the spider `accepts` the error response."""

    def __init__(self, accepts: Callable[[Response], bool]) -> None:
        self._accepts = accepts

    def __call__(self, request: Request, send: Send, spider: Spider) -> Response:
        try:
            response = send(request)
        except FetchError as error:
            if error.reason in TRANSIENT_REASONS:
                raise Retry from error
            raise
        if is_transient(response.status) and not self._accepts(response):
            raise Retry
        return response
