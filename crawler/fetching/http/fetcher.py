"""Fetches a request through a requests adapter, with the spider's session if it has one."""

import requests
from requests.structures import CaseInsensitiveDict
from urllib3 import HTTPHeaderDict

from ...common.hook_timer import HookInterrupted, HookTimeout
from ...request import Request
from ...response import Response
from ..failures import failure
from ..headers import ACCEPT
from ..libcurl.transfer import Transfer
from ..protocol import FetcherSetup, Terms
from .adapter import Attempt, CurlAdapter
from .session import SpiderSession


class HttpFetcher:
    def __init__(self, setup: FetcherSetup) -> None:
        self._adapter = CurlAdapter(setup.guard)
        self._verify = setup.ca_bundle or True
        self._session = SpiderSession(setup.session, self._adapter) if setup.session else None

    def fetch(self, request: Request, terms: Terms) -> Response:
        if self._session:
            # The hook may log in, which is no part of this request's time; and what it raises is the spider's error.
            self._session.open()
        with Attempt(terms):
            try:
                answer = self._send(request)
            except (HookTimeout, HookInterrupted):
                raise
            except Exception as error:
                raise failure(error) from None
            status = answer.status_code
            headers = answer.headers if isinstance(answer.headers, HTTPHeaderDict) else HTTPHeaderDict(answer.headers)
            if not terms.wants_body(status, headers):
                if isinstance(answer.raw, Transfer):
                    answer.raw.skip()
                return Response(request, status, headers, b"")
            if isinstance(answer.raw, Transfer):
                answer.raw.body_stream = terms.stream
            try:
                # A session's hook may have read the body, or put another in its place.
                return Response(request, status, headers, answer.content if self._session else answer.raw.read())
            except Exception as error:
                raise failure(error, status) from None

    def close(self) -> None:
        self._adapter.close()
        if self._session:
            self._session.close()

    def _send(self, request: Request) -> requests.Response:
        # Filled in by hand, because `prepare` would quote the URL a second time.
        prepared = requests.PreparedRequest()
        prepared.method, prepared.url, prepared.body = request.method, request.url, request.body
        headers: CaseInsensitiveDict[str | bytes] = CaseInsensitiveDict()
        prepared.headers = headers
        headers["Accept"] = ACCEPT
        for name, value in request.headers.itermerged():
            headers[name] = value
        if self._session:
            return self._session.send(prepared, request, self._verify)
        proxies = {"all": request.proxy} if request.proxy else None
        return self._adapter.send(prepared, verify=self._verify, proxies=proxies)
