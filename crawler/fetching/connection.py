"""One connection, on which requests are asked in turn."""

import contextlib
import http.client
from collections.abc import Mapping
from time import monotonic
from typing import Any, cast

from urllib3.connection import HTTPConnection

from celeriac.crawler.fetching.dialer import Route
from celeriac.crawler.fetching.failures import unsendable
from celeriac.crawler.fetching.protocol import Terms
from celeriac.crawler.fetching.reply import Reply
from celeriac.crawler.fetching.stream import Stream


class Connection(HTTPConnection):
    """urllib3's connection, on a stream that the dialer opened. Its pools would quote the URL a second time."""

    response_class = Reply
    # A connection that opened itself would pass by the guard.
    auto_open = 0

    def __init__(self, route: Route, stream: Stream) -> None:
        super().__init__(route.origin.host, route.origin.port)
        self.route = route
        self.sock = self.stream = stream

    def ask(self, method: str, target: str, headers: Mapping[str, Any], body: Any, terms: Terms) -> Reply:
        try:
            self._send(method, target, headers, body)
            terms.sent_at = monotonic()
            # urllib3's own getresponse would parse the headers again.
            return cast(Reply, http.client.HTTPConnection.getresponse(self))
        except BaseException:
            self.close()
            raise

    def _send(self, method: str, target: str, headers: Mapping[str, Any], body: Any) -> None:
        try:
            # A server may refuse a large body, and hang up, before all of it is sent. Its answer can still be read.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                self.request(method, target, body, headers)
        except (ValueError, http.client.InvalidURL):
            # The library's message quotes the header, which may hold a secret.
            raise unsendable() from None
