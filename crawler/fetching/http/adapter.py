"""The requests adapter that keeps a crawl's guard, deadline and size cap."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, cast

import requests
from requests.adapters import BaseAdapter

from ..deadline import Deadline
from ..endpoints import Route, locate, parse_proxy
from ..guard import Guard
from ..libcurl.client import Client
from ..libcurl.pool import ConnectionPool
from ..libcurl.transfer import Transfer
from ..protocol import Terms
from .connection import Driver, PycurlConnection

_attempt: ContextVar["Attempt"] = ContextVar("celeriac_attempt")


class Attempt:
    """Gives its terms and one deadline to all that is sent inside it: an auth hook, such as Digest, sends again."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.deadline = Deadline(terms.timeout)
        self.transfers: list[Transfer] = []

    def __enter__(self) -> None:
        self._token = _attempt.set(self)

    def __exit__(self, *_: object) -> None:
        _attempt.reset(self._token)
        for transfer in self.transfers:
            transfer.close()


class CurlAdapter(BaseAdapter):
    """Sends a prepared request through libcurl. It must be called inside an Attempt."""

    def __init__(self, guard: Guard) -> None:
        self._drivers: ConnectionPool[Driver] = ConnectionPool()
        self._client = Client(guard, lambda route: PycurlConnection(route, self._drivers))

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
        route = Route(origin, parse_proxy(proxies["all"]) if proxies else None, attempt.terms.insecure, verify, cert)
        body = request.body.encode() if isinstance(request.body, str) else cast(bytes | None, request.body)
        method, terms, deadline = str(request.method), attempt.terms, attempt.deadline
        transfer = self._client.send(route, method, target, request.headers, body, terms, deadline)
        attempt.transfers.append(transfer)
        response = requests.Response()
        response.status_code, response.reason, response.url = transfer.status, transfer.reason, url
        response.headers, response.connection = transfer.headers, self  # type: ignore[assignment]
        response.raw, response.request = transfer, request
        return response

    def close(self) -> None:
        self._client.close()
        self._drivers.close()
