"""A fetcher that runs a page's scripts.

Chromium has no network of its own. The http fetcher gets the page and all that the page asks for, so the guard, the
header check, the caps, the proxy and the CA bundle are the same code for both.
"""

import socket
from dataclasses import replace

from urllib3 import HTTPHeaderDict

from ...parsing.media import is_html
from ...request import Request
from ...response import Response
from ..deadline import Deadline
from ..failures import failure, too_large
from ..http import HttpFetcher
from ..protocol import FetchError, FetcherSetup, RenderedResponse, Terms
from .channel import Channel, Message
from .chromium import find_chromium
from .process import RendererProcess
from .resources import Resources, as_message


class BrowserFetcher:
    def __init__(self, setup: FetcherSetup) -> None:
        self._http = HttpFetcher(replace(setup, session=None))
        self._renderer = RendererProcess(find_chromium())

    def fetch(self, request: Request, terms: Terms) -> Response:
        deadline = Deadline(terms.timeout)
        source = self._http.fetch(request, terms)
        if not (source.body and source.content_type and is_html(source.headers)) or 300 <= source.status < 400:
            return source
        try:
            # The time that Chromium takes to start is not the page's.
            left = deadline.left()
            with self._renderer.connect() as sock:
                deadline.extend_to(left)
                response = _response(source, self._render(sock, source, terms, deadline), terms)
        except FetchError as error:
            raise failure(error, source.status) from None
        response.served = source
        return response

    def close(self) -> None:
        self._renderer.close()
        self._http.close()

    def _render(self, sock: socket.socket, source: Response, terms: Terms, deadline: Deadline) -> Message:
        channel = Channel(sock, deadline)
        job = {
            "url": source.url,
            "user_agent": source.request.headers.get("User-Agent"),
            "seconds": deadline.left(),
            "max_bytes": terms.max_bytes,
        }
        with Resources(self._http, source.request, channel, terms, deadline) as resources:
            try:
                channel.send(job | {"document": as_message(source)})
                while "url" in (message := channel.receive()):
                    resources.supply(message)
            except TimeoutError:
                raise deadline.error() from None
            except OSError:
                raise FetchError("connection", "the browser died while it drew the page") from None
        return message


def _response(source: Response, outcome: Message, terms: Terms) -> RenderedResponse:
    if "error" in outcome:
        raise FetchError("bad-response", f"the browser could not draw the page: {outcome['error']}")
    if "location" in outcome:
        headers = HTTPHeaderDict({"Location": outcome["location"]})
        for cookie in (*source.headers.getlist("Set-Cookie"), *outcome["cookies"]):
            headers.add("Set-Cookie", cookie)
        return RenderedResponse(source.request, 302, headers, b"")
    if len(outcome["html"]) > terms.max_bytes and not terms.truncate:
        raise too_large(terms.max_bytes)
    headers = source.headers.copy()
    for name in ("Content-Length", "Content-Encoding", "Transfer-Encoding"):
        headers.discard(name)
    headers["Content-Type"] = f"{source.content_type}; charset=utf-8"
    return RenderedResponse(source.request, source.status, headers, outcome["html"][: terms.max_bytes])
