"""Fetches what a page asks for while it is drawn."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Self

from ...parsing.media import is_html
from ...request import Request
from ...response import Response
from ...urls.domains import domain_of
from ..cookies import cookie_header
from ..endpoints import locate
from ..headers import merge_cookies
from ..protocol import Fetcher, FetchError, Terms
from .channel import Channel, Message
from .pacing import LocalGate, MustWait, Pacer
from .shared import SHARED_KINDS, SharedFiles

_AT_ONCE = 6
_BODY_CAPS_FOR_A_PAGE = 5
_FRAMING = ("content-length", "content-encoding", "transfer-encoding", "content-disposition")
_FOR_THE_DOCUMENT_ONLY = ("content-", "if-", "range", "referer", "cookie")


class LedAstray(Exception):
    """An action has taken the page to a document that cannot be read in its place."""


def as_message(response: Response) -> Message:
    headers = [pair for pair in response.headers.iteritems() if pair[0].lower() not in _FRAMING]
    return {"status": response.status, "headers": headers, "body": response.body}


class Resources:
    """Answers one page's requests, a few at a time, until they have used up the page's allowance of bytes."""

    def __init__(self, fetcher: Fetcher, shared: SharedFiles, source: Response, channel: Channel, terms: Terms) -> None:
        self._fetcher = fetcher
        self._shared = shared
        self._page = page = source.request
        self._channel = channel
        self._terms = terms
        self._home = locate(page.url)[0]
        self._domain = domain_of(self._home.host)
        self._pacer = Pacer(terms.drawing.gate or LocalGate(), self._domain, channel.give_time)
        # The browser has the jar's cookies, and may delete them.
        in_jar = (cookie_header(terms.drawing.jar(), page.url) or "").split("; ")
        self._own_cookies = "; ".join(each for each in page.headers.get("Cookie", "").split("; ") if each not in in_jar)
        self._lock = threading.Lock()
        self._bytes_left = terms.max_bytes * _BODY_CAPS_FOR_A_PAGE
        self._threads = ThreadPoolExecutor(_AT_ONCE, "celeriac-resource")
        self.document = source
        """The one that the tab shows. An action may lead to another."""
        self.loaded: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pacer.is_over.set()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def supply(self, asked: Message) -> None:
        if self._spend(len(asked["body"] or b"")) or asked["kind"] == "Page":
            self._threads.submit(self._answer, asked)
        else:
            self._channel.send({"id": asked["id"]})

    def _spend(self, size: int) -> bool:
        """Takes `size` bytes from the allowance, and returns whether any is left."""
        with self._lock:
            self._bytes_left -= size
            return self._bytes_left > 0

    def _answer(self, asked: Message) -> None:
        try:
            response = self._next_document(asked) if asked["kind"] == "Page" else self._resource(asked)
        except Exception as error:
            self._channel.abort(error)
            return
        self._spend(len(response.body) if response else 0)
        if response and response.status < 400 and asked["method"] == "GET" and asked["kind"] != "Page":
            self.loaded.append(asked["url"])
        # The page may be finished by now.
        with contextlib.suppress(FetchError, OSError):
            self._channel.send({"id": asked["id"]} | (as_message(response) if response else {}))

    def _resource(self, asked: Message) -> Response | None:
        with contextlib.suppress(FetchError, ValueError, *[MustWait] * self._terms.drawing.is_last_try):
            if self._spend(0) and self._terms.may_request(asked["url"]):
                request = self._request(asked)
                if asked["kind"] in SHARED_KINDS and request.method == "GET":
                    return self._shared.get(request, partial(self._fetch, request), self._channel.deadline)
                return self._fetch(request)
        return None

    def _next_document(self, asked: Message) -> Response:
        url = asked["url"]
        if not url.startswith(self._home.url + "/"):
            raise LedAstray(f"it leads to {url}, which is on another origin")
        if not (self._terms.may_request(url) and self._spend(0)):
            raise LedAstray(f"it leads to {url}, which robots.txt or the page's limits do not allow")
        response = self._fetch(self._request(asked))
        if response.status >= 400 or (response.status == 200 and not is_html(response.headers)):
            raise LedAstray(f"it leads to {url}, which answers {response.status} {response.content_type or ''}".strip())
        if response.status < 300 and response.body:
            self.document = response
        return response

    def _fetch(self, request: Request) -> Response:
        def send() -> Response:
            seconds, insecure = self._channel.deadline.left(), self._terms.insecure
            return self._fetcher.fetch(
                request, Terms(seconds, self._terms.max_bytes, lambda *_: True, insecure=insecure)
            )

        return self._pacer.send(send) if domain_of(locate(request.url)[0].host) == self._domain else send()

    def _request(self, asked: Message) -> Request:
        page, there = self._page, locate(asked["url"])[0]
        request = Request(asked["url"], method=asked["method"], headers=asked["headers"], data=asked["body"])
        request.proxy, request.jar = page.proxy, page.jar
        if there.host == self._home.host and there.secure >= self._home.secure:
            for name, value in page.headers.itermerged():
                if not name.lower().startswith(_FOR_THE_DOCUMENT_ONLY):
                    request.headers.setdefault(name, value)
            if cookies := merge_cookies(request.headers.get("Cookie", ""), self._own_cookies):
                request.headers["Cookie"] = cookies
        return request
