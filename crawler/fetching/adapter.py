"""The requests adapter that keeps a crawl's guard, deadline and caps."""

import ssl
from collections.abc import Mapping
from contextvars import ContextVar
from http.client import BadStatusLine
from typing import Any, cast

import requests
from requests.adapters import HTTPAdapter

from .connection import Connection
from .deadline import Deadline
from .dialer import Dialer, Route
from .endpoints import basic_login, locate, parse_proxy
from .exchange import Exchange
from .guard import Guard
from .idle import Idle
from .message import Message, compose
from .protocol import Terms
from .reply import Reply
from .tls import Trust

_IDEMPOTENT = frozenset({"GET", "HEAD", "OPTIONS", "PUT", "DELETE", "TRACE"})

_attempt: ContextVar["Attempt"] = ContextVar("celeriac_attempt")


class Attempt:
    """The terms of all that is sent inside it. An auth hook, such as Digest, calls the adapter again by itself."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.deadline = Deadline(terms.timeout)
        self.exchanges: list[Exchange] = []

    def __enter__(self) -> None:
        self._token = _attempt.set(self)

    def __exit__(self, *_: object) -> None:
        _attempt.reset(self._token)
        for exchange in self.exchanges:
            exchange.close()


class GuardedAdapter(HTTPAdapter):
    """Sends inside an Attempt. It finds its connection without HTTPAdapter's parsing of the URL and pool keys."""

    def __init__(self, guard: Guard) -> None:
        super().__init__()
        self._dialer = Dialer(guard)
        self._idle: Idle[Connection] = Idle(descriptors_each=1)

    def send(
        self,
        request: requests.PreparedRequest,
        stream: bool = True,
        timeout: Any = None,
        verify: bool | str = True,
        cert: Any = None,
        proxies: Mapping[str, str] | None = None,
    ) -> requests.Response:
        attempt, url = _attempt.get(), str(request.url)
        origin, target = locate(url)
        proxy = parse_proxy(proxies["all"]) if proxies else None
        headers: list[tuple[str, str | bytes]] = [] if "Host" in request.headers else [("Host", origin.authority)]
        headers += request.headers.items()
        if origin.login and "Authorization" not in request.headers:
            headers.append(("Authorization", basic_login(origin.login)))
        if proxy and not proxy.is_socks and not origin.secure:
            target = f"http://{origin.authority}{target}"
            headers += proxy.headers.items()
        body = request.body.encode() if isinstance(request.body, str) else cast(bytes | None, request.body)
        message = compose(str(request.method), target, headers, body)
        connection, reply = self._ask(Route(origin, proxy, Trust(verify, cert)), message, attempt)
        exchange = Exchange(connection, reply, self._idle, attempt.terms, attempt.deadline)
        attempt.exchanges.append(exchange)
        if proxy and reply.status == 407:
            raise proxy.error("it wants a valid login (status 407)")
        response = requests.Response()
        response.status_code, response.reason, response.url = reply.status, reply.reason, url
        response.headers = reply.fields  # type: ignore[assignment]
        response.raw, response.request, response.connection = exchange, request, self
        return response

    def close(self) -> None:
        self._idle.close()

    def _ask(self, route: Route, message: Message, attempt: Attempt) -> tuple[Connection, Reply]:
        while (kept := self._idle.take(route)) and not kept.stream.is_quiet():
            kept.close()
        if kept:
            kept.stream.limit(attempt.deadline)
            try:
                return kept, kept.ask(message, attempt.terms)
            except (ConnectionError, ssl.SSLError, BadStatusLine):
                # The server closed the connection while the request was on its way.
                if message.method not in _IDEMPOTENT:
                    raise
        fresh = Connection(route, self._dialer.dial(route, attempt.deadline))
        return fresh, fresh.ask(message, attempt.terms)
