"""Fetches what a page asks for while it is drawn."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from ...request import Request
from ...response import Response
from ..deadline import Deadline
from ..endpoints import locate
from ..headers import merge_cookies
from ..protocol import Fetcher, FetchError, Terms
from .channel import Channel, Message

_AT_ONCE = 6
_BODY_CAPS_FOR_A_PAGE = 5
_FRAMING = ("content-length", "content-encoding", "transfer-encoding", "content-disposition")
_FOR_THE_DOCUMENT_ONLY = ("content-", "if-", "range", "referer", "cookie")


def as_message(response: Response) -> Message:
    headers = [pair for pair in response.headers.iteritems() if pair[0].lower() not in _FRAMING]
    return {"status": response.status, "headers": headers, "body": response.body}


class Resources:
    """Answers one page's requests, a few at a time, until they have used up the page's allowance of bytes."""

    def __init__(self, fetcher: Fetcher, page: Request, channel: Channel, terms: Terms, deadline: Deadline) -> None:
        self._fetcher = fetcher
        self._page = page
        self._channel = channel
        self._terms = terms
        self._deadline = deadline
        self._lock = threading.Lock()
        self._bytes_left = terms.max_bytes * _BODY_CAPS_FOR_A_PAGE
        self._threads = ThreadPoolExecutor(_AT_ONCE, "celeriac-resource")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def supply(self, asked: Message) -> None:
        if self._spend(len(asked["body"] or b"")):
            self._threads.submit(self._answer, asked)
        else:
            self._channel.send({"id": asked["id"]})

    def _spend(self, size: int) -> bool:
        """Takes `size` bytes from the allowance, and returns whether any is left."""
        with self._lock:
            self._bytes_left -= size
            return self._bytes_left > 0

    def _answer(self, asked: Message) -> None:
        answer = {"id": asked["id"]}
        with contextlib.suppress(FetchError, ValueError):
            if self._spend(0) and self._terms.may_request(asked["url"]):
                terms = Terms(
                    self._deadline.left(), self._terms.max_bytes, lambda *_: True, insecure=self._terms.insecure
                )
                response = self._fetcher.fetch(self._request(asked), terms)
                self._spend(len(response.body))
                answer |= as_message(response)
        # The page may be finished by now.
        with contextlib.suppress(FetchError, OSError):
            self._channel.send(answer)

    def _request(self, asked: Message) -> Request:
        page = self._page
        request = Request(
            asked["url"], method=asked["method"], headers=asked["headers"], data=asked["body"], proxy=page.proxy
        )
        home, there = locate(page.url)[0], locate(request.url)[0]
        if there.host == home.host and there.secure >= home.secure:
            for name, value in page.headers.itermerged():
                if not name.lower().startswith(_FOR_THE_DOCUMENT_ONLY):
                    request.headers.setdefault(name, value)
            if cookies := merge_cookies(request.headers.get("Cookie", ""), page.headers.get("Cookie", "")):
                request.headers["Cookie"] = cookies
        return request
