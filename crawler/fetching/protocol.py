"""The contract between the fetch stage and a fetcher."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from urllib3 import HTTPHeaderDict

from ...settings.errors import Error
from ..request import Request
from ..response import Response
from .guard import Guard

if TYPE_CHECKING:
    import requests


class FetchError(Error):
    """No usable response came.

    `reason` is `timeout`, `connection`, `dns`, `tls`, `proxy`, `too-large`, `bad-response` or `private-address`.
    `status` is set where the headers had arrived.
    """

    def __init__(self, reason: str, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.status = status


@dataclass(frozen=True)
class FetcherSetup:
    """What holds for every request of a crawl."""

    guard: Guard
    ca_bundle: str | None = None
    session: "Callable[[], requests.Session] | None" = None
    """The spider's `session` hook, if it has one of its own."""


@dataclass(slots=True)
class Terms:
    """What holds for one request."""

    timeout: float
    """Seconds for all of it: name look-up, connect, headers and body."""
    max_bytes: int
    wants_body: Callable[[int, HTTPHeaderDict], bool]
    """Asked once, with the status and the headers. On False the body is left unread, and the response's is empty."""
    truncate: bool = False
    """Cut the body at `max_bytes` instead of failing as `too-large`."""
    may_request: Callable[[str], bool] = lambda url: True
    """For a fetcher that makes further requests for the page: whether robots.txt allows that URL."""
    sent_at: float | None = None
    """The fetcher sets this to `time.monotonic()` once the request has left, so that the gate counts from there."""
    insecure: bool = False
    """Accept any certificate, and old TLS versions and ciphers."""
    stream: "BodyStream | None" = None
    """Where a 2xx body may be sent as it arrives. The response's own is then empty."""


class BodyStream(Protocol):
    """Takes a body that may be too large for memory."""

    keeps_gzip: bool
    """Whether it is a gzip file, which a server may wrongly say that it has compressed for the way."""

    def begin(self) -> None: ...

    def write(self, data: bytes) -> None: ...


class RenderedResponse(Response):
    """A page as a browser drew it. `served` is the response that the server sent, which is what an archive keeps."""

    served: Response


class Fetcher(Protocol):
    """Makes one request, to `request.url` through `request.proxy`, and follows no redirect.

    A worker process makes one for each crawl, and calls it from many threads at once.
    """

    def fetch(self, request: Request, terms: Terms) -> Response: ...

    def close(self) -> None: ...
