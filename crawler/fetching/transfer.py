"""Takes one response from libcurl's callbacks."""

from collections.abc import Callable

from curl_cffi.curl import CURL_WRITEFUNC_ERROR
from urllib3 import HTTPHeaderDict

from .body import Body
from .deadline import Deadline
from .protocol import FetchError, Terms
from .reply import parse_fields


class Transfer:
    def __init__(
        self, terms: Terms, deadline: Deadline, wants_body: Callable[[int, HTTPHeaderDict], bool], head: bool
    ) -> None:
        self.status: int | None = None
        self.headers = HTTPHeaderDict()
        self.stopped = False
        """We ended the transfer, so the error that libcurl reports is none."""
        self._terms = terms
        self._deadline = deadline
        self._wants_body = wants_body
        self._head = head
        self._lines: list[bytes] = []
        self._body: Body | None = None

    def on_header(self, line: bytes) -> int:
        if self.status is not None:
            return len(line)
        if line.strip(b"\r\n"):
            self._lines.append(line)
            return len(line)
        lines, self._lines = self._lines, []
        try:
            status = int(lines[0].split()[1])
        except (IndexError, ValueError):
            raise FetchError("bad-response", "the answer is not HTTP") from None
        return len(line) if status < 200 or self._begin(status, parse_fields(lines[1:])) else self._stop()

    def on_data(self, data: bytes) -> int:
        if self._body is None:
            return self._stop()
        self._body.feed(data)
        return self._stop() if self._body.truncated else len(data)

    def body(self) -> bytes:
        return self._body.finish() if self._body else b""

    def _begin(self, status: int, headers: HTTPHeaderDict) -> bool:
        self.status, self.headers = status, headers
        told = headers.get("Content-Length", "")
        length = int(told) if told.isdecimal() and len(told) < 20 else None
        if self._head or status in (204, 304):
            length = 0
        if self._wants_body(status, headers):
            self._body = Body(headers, length, self._terms, self._deadline)
        return self._body is not None or length == 0

    def _stop(self) -> int:
        self.stopped = True
        return CURL_WRITEFUNC_ERROR
