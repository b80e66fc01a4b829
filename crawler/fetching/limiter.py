"""A rate limit for an application's own requests.Session."""

from typing import Any, Protocol
from urllib.parse import urlsplit

from requests import PreparedRequest, Response
from requests.adapters import BaseAdapter, HTTPAdapter


class Limiter(Protocol):
    """It is called from every thread that uses the session, so that one host's wait holds up no other."""

    def allow(self, key: str) -> None:
        """Returns if a request to the host named `key` may go now, and raises RateLimited otherwise."""


class LimitedAdapter(BaseAdapter):
    """Asks `limiter` before each request, redirects included, and hands those that it allows to `adapter`."""

    def __init__(self, limiter: Limiter, adapter: BaseAdapter | None = None) -> None:
        super().__init__()
        self.limiter = limiter
        self.adapter = HTTPAdapter() if adapter is None else adapter

    def send(self, request: PreparedRequest, *args: Any, **kwargs: Any) -> Response:
        self.limiter.allow(urlsplit(str(request.url)).hostname or "")
        response = self.adapter.send(request, *args, **kwargs)
        # Digest auth sends its second request through this attribute.
        response.connection = self  # type: ignore[assignment]
        return response

    def close(self) -> None:
        self.adapter.close()
