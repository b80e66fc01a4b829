"""What a server answered."""

from collections.abc import Mapping

from urllib3 import HTTPHeaderDict

from celeriac.crawler.request import Request


class Response:
    """A server's answer. `parent` is the page that linked to it, and `redirected_from` the URL first asked for."""

    def __init__(
        self,
        request: Request,
        status: int = 200,
        headers: Mapping[str, str] | None = None,
        body: bytes = b"",
    ) -> None:
        self.request = request
        self.url = request.url
        self.status = status
        self.headers = headers if isinstance(headers, HTTPHeaderDict) else HTTPHeaderDict(headers or {})
        self.body = body
        self.depth = 0
        self.parent: str | None = None
        self.redirected_from: str | None = None
        self.fetched_at: str | None = None
