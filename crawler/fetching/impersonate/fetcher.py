"""Fetches a request as Chrome would send it."""

from contextlib import closing

from ...request import Request
from ...response import Response
from ..deadline import Deadline
from ..endpoints import Route, locate, parse_proxy
from ..failures import failure
from ..headers import has_default_agent
from ..libcurl.client import Client
from ..protocol import FetchError, FetcherSetup, Terms
from .connection import ChromeConnection


class ImpersonateFetcher:
    def __init__(self, setup: FetcherSetup) -> None:
        self._client = Client(setup.guard, lambda route: ChromeConnection())
        self._verify = setup.ca_bundle or True

    def fetch(self, request: Request, terms: Terms) -> Response:
        origin, target = locate(request.url)
        route = Route(origin, parse_proxy(request.proxy) if request.proxy else None, terms.insecure, self._verify)
        headers = request.headers.copy()
        if has_default_agent(headers):
            headers.discard("User-Agent")
        deadline = Deadline(terms.timeout)
        with closing(self._client.send(route, request.method, target, headers, request.body, terms, deadline)) as reply:
            if not terms.wants_body(reply.status, reply.headers):
                reply.skip()
                return Response(request, reply.status, reply.headers)
            reply.body_stream = terms.stream
            try:
                return Response(request, reply.status, reply.headers, reply.read())
            except FetchError as error:
                raise failure(error, reply.status) from None

    def close(self) -> None:
        self._client.close()
