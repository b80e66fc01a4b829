"""The contract between the fetch stage and a fetcher."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from urllib3 import HTTPHeaderDict

from ...settings.errors import Error
from ..request import Request
from ..response import Response
from .guard import Guard

if TYPE_CHECKING:
    import requests


class FetchError(Error):
    """No usable response came.

    `reason` is `timeout`, `connection`, `dns`, `tls`, `proxy`, `too-large`, `bad-response` or `private-address`,
    or from the browser `action`. `status` is set where the headers had arrived.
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


class Turn(NamedTuple):
    """When a page may make a request of its own to its domain."""

    wait: float = 0
    """Seconds until then."""
    is_reserved: bool = False
    """Whether that start is kept for it. If it is not, the domain is to be left alone, and the page must ask again."""
    is_crowded: bool = False
    """Whether the domain cannot bear many requests at once."""


class Gate(Protocol):
    """What a page's own requests see of its domain's gate."""

    def ask(self, domain: str, reserves: bool) -> Turn:
        """Returns the next turn. Unless it `reserves` a start at the adapted pace, it waits only for a pause."""

    def pause(self, domain: str, seconds: float) -> None:
        """Has nothing start on the domain for so long."""


class Drawing(NamedTuple):
    """What the crawl wants of a page that a browser draws."""

    actions: Sequence[Mapping[str, Any]] = ()
    """For a request that has none of its own."""
    screenshot: bool = False
    jar: Callable[[], Mapping[str, str]] = dict
    """Returns the cookies of the page's domain."""
    gate: Gate | None = None
    is_last_try: bool = False
    """Whether to draw the page without a request that its domain keeps refusing, rather than ask for it again."""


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
    drawing: Drawing = Drawing()  # noqa: RUF009 (it cannot change)


class BodyStream(Protocol):
    """Takes a body that may be too large for memory."""

    keeps_gzip: bool
    """Whether it is a gzip file, which a server may wrongly say that it has compressed for the way."""

    def begin(self) -> None: ...

    def write(self, data: bytes) -> None: ...


class RenderedResponse(Response):
    """A page as a browser drew it. `served` is the response that the server sent, which is what an archive keeps."""

    served: Response
    screenshot: bytes | None = None
    """A PNG, if one was asked for."""
    loaded: Sequence[str] = ()
    """The URLs that the page got with GET while it was drawn."""


class Fetcher(Protocol):
    """Makes one request, to `request.url` through `request.proxy`, and follows no redirect.

    A worker process makes one for each crawl, and calls it from many threads at once.
    """

    def fetch(self, request: Request, terms: Terms) -> Response: ...

    def close(self) -> None: ...
