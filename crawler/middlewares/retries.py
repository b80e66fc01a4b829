"""What is worth another try, and when."""

import random
from collections.abc import Callable

from ...settings.errors import BadInput, Error
from ..fetching.protocol import FetchError
from ..request import Request
from ..response import Response
from .chain import Send

MAX_BACKOFF = 60
MAX_RETRY_WAIT = 365 * 86400
TRANSIENT_REASONS = frozenset({"timeout", "connection", "dns", "proxy"})


class Retry(Error):
    """Raise it in a callback or a middleware to ask for the page again, `after` seconds or the usual back-off.

    It uses up one of the crawl's retries.
    """

    def __init__(self, after: float | None = None) -> None:
        super().__init__(after)
        self.after = None if after is None else max(0.0, float(after))
        if self.after and self.after > MAX_RETRY_WAIT:
            raise BadInput(f"Retry's after is the seconds to wait, a year at most, not {after!r}")

    def __str__(self) -> str:
        return "asked for the page again, with no retry left"


def is_transient(status: int) -> bool:
    """Tells whether the same request may well get another status later."""
    return status in (408, 429) or status >= 500


def backoff(tries: int) -> float:
    """Returns the seconds to wait after so many tries."""
    return float(min(MAX_BACKOFF, 2 ** (max(tries, 1) - 1))) * random.uniform(1, 1.5)


class RetryTransient:
    """Asks for the page again after trouble that may pass, unless the spider `accepts` the error response."""

    def __init__(self, accepts: Callable[[Response], bool]) -> None:
        self._accepts = accepts

    def __call__(self, request: Request, send: Send, spider: object) -> Response:
        try:
            response = send(request)
        except FetchError as error:
            if error.reason in TRANSIENT_REASONS:
                raise Retry from error
            raise
        if is_transient(response.status) and not self._accepts(response):
            raise Retry
        return response
