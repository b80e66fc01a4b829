"""Applies a spider's own requests.Session to a request."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import parse_qs, urlencode

import requests
from requests.adapters import HTTPAdapter
from requests.cookies import MockRequest, MockResponse, get_cookie_header
from requests.hooks import dispatch_hook
from requests.utils import default_headers, get_encoding_from_headers, select_proxy

from ...common.hook_timer import timed
from ...common.log import log
from ...request import Request
from ..headers import has_default_agent, merge_cookies
from .adapter import CurlAdapter


class SpiderSession:
    """Stands in for Session.send, which quotes the URL again, reads a redirect's body and raises on a bad Location."""

    def __init__(self, make: Callable[[], requests.Session], adapter: CurlAdapter) -> None:
        self._make = make
        self._adapter = adapter
        self._lock = threading.Lock()
        self._session: requests.Session | None = None

    def open(self) -> requests.Session:
        with self._lock:
            if self._session is None:
                self._session = self._make()
                _warn_of_adapters(self._session)
            return self._session

    def send(self, prepared: requests.PreparedRequest, request: Request, verify: bool | str) -> requests.Response:
        session = self.open()
        _add_headers(session, prepared, request)
        _add_params(session, prepared)
        self._add_cookies(session, prepared)
        prepared.prepare_content_length(prepared.body)
        if callable(session.auth):
            timed(prepared.prepare_auth, session.auth, request.url)
        else:
            prepared.prepare_auth(session.auth, request.url)
        prepared.prepare_hooks(session.hooks)
        proxy = request.proxy or select_proxy(request.url, session.proxies)
        options: dict[str, Any] = {
            "verify": verify if session.verify is True else session.verify,
            "cert": tuple(session.cert) if isinstance(session.cert, list) else session.cert,
            "proxies": {"all": proxy} if proxy else None,
        }
        response = self._adapter.send(prepared, **options)
        response.encoding = get_encoding_from_headers(response.headers)
        if prepared.hooks["response"]:
            response = timed(partial(dispatch_hook, "response", prepared.hooks, response, **options))
        with self._lock:
            for each in (*response.history, response):
                session.cookies.extract_cookies(MockResponse(each.headers), MockRequest(prepared))  # type: ignore[arg-type]
        return response

    def close(self) -> None:
        if self._session is not None:
            self._session.close()

    def _add_cookies(self, session: requests.Session, prepared: requests.PreparedRequest) -> None:
        from_crawl = str(prepared.headers.pop("Cookie", ""))
        with self._lock:
            from_session = get_cookie_header(session.cookies, prepared) or ""
        # Digest auth reads this jar when it sends the request again.
        prepared.prepare_cookies(None)
        # The crawl's jar is shared by the fleet, so its value for a name is the newer.
        if merged := merge_cookies(from_crawl, from_session):
            prepared.headers["Cookie"] = merged


def _warn_of_adapters(session: requests.Session) -> None:
    """Logs that mounted adapters are not used: they would connect past the guard, and retry past the gate."""
    for prefix, adapter in session.adapters.items():
        if type(adapter) is not HTTPAdapter or adapter.max_retries.total:
            warning = f"the adapter that session() mounts on {prefix} is not used; set retries and delay as options"
            log("option-unused", logging.WARNING, warning=warning)


def _add_headers(session: requests.Session, prepared: requests.PreparedRequest, request: Request) -> None:
    usual = default_headers()
    for name, value in session.headers.items():
        is_open = has_default_agent(request.headers) if name.lower() == "user-agent" else name not in request.headers
        if is_open and value is not None and value != usual.get(name):
            prepared.headers[name] = value


def _add_params(session: requests.Session, prepared: requests.PreparedRequest) -> None:
    url = str(prepared.url)
    present = parse_qs(url.partition("?")[2], keep_blank_values=True)
    # A link or a redirect often carries the parameter already.
    missing = {name: value for name, value in dict(session.params).items() if name not in present and value is not None}
    if missing:
        prepared.url = url + ("&" if "?" in url else "?") + urlencode(missing, doseq=True)
