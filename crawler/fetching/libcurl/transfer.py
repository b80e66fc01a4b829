"""One request and its response, which comes only as fast as the caller reads it."""

import io
import re
from collections.abc import Callable, Iterator
from time import monotonic

import pycurl

from ..body import Body
from ..deadline import Deadline
from ..endpoints import Route
from ..failures import too_large
from ..headers import header_dict
from ..protocol import BodyStream, FetchError, Terms
from .connection import Connection, Options, Result
from .errors import explain, is_sent

_DRAIN_BYTES = 16 << 10
_DRAIN_SECONDS = 0.02
_NO_CLOSE_NOTIFY = re.compile(r"close_notify|closed abruptly|unexpected eof")
_STATUS_LINE = re.compile(r"\s*(\S+)\s+([0-9]{3})\S*(.*)")
_HEAD_END = re.compile(rb"\n\r?\n")


class Transfer:
    """It is also the `raw` of a requests response, so that the limits hold for a session's hook that reads the body."""

    def __init__(
        self, connection: Connection, route: Route, terms: Terms, deadline: Deadline, keep: Callable[[Connection], None]
    ) -> None:
        self._connection = connection
        self._route = route
        self._terms = terms
        self._deadline = deadline
        self._keep = keep
        # libcurl writes to these, so no code of ours runs inside its callbacks.
        self._head, self._data = io.BytesIO(), io.BytesIO()
        self._result: Result | None = None
        self._body: io.BytesIO | None = None
        self._length: int | None = None
        self._open = True
        self.body_stream: BodyStream | None = None
        """The fetcher sets it on the final response only, since an auth hook reads other responses before that."""

    def begin(self, options: Options, idempotent: bool) -> None:
        """Sends the request, and waits for the response's `status`, `reason` and `headers`."""
        options[pycurl.HEADERFUNCTION], options[pycurl.WRITEFUNCTION] = self._head.write, self._data.write
        self._connection.start(options, idempotent)
        head, sent = b"", False
        while True:
            self._step(self._deadline)
            if not sent and (sent := is_sent(self._connection)):
                self._terms.sent_at = monotonic()
            *whole, head = _HEAD_END.split(head + _take(self._head))
            if any(map(self._read_head, whole)):
                break
            if self._result:
                raise self._error() or FetchError("connection", "the headers were cut short")
        if self.status == 407 and self._route.proxy and self._route.proxy.speaks_http and not self._route.origin.secure:
            raise self._route.proxy.error("it wants a valid login (status 407)")
        if options[pycurl.CUSTOMREQUEST] == "HEAD" or self.status in (204, 304):
            self._length = 0

    def read(self, size: int = -1) -> bytes:
        """Returns the body, decompressed and within the size cap."""
        if self._body is None:
            self._body = io.BytesIO(self._download())
        return self._body.read(size)

    def stream(self, size: int, decode_content: bool) -> Iterator[bytes]:
        """Yields the body in one piece, or requests would hold two more copies while it joins the pieces."""
        yield self.read()

    def skip(self) -> None:
        """Gives up the body. A small one that comes at once costs less to receive than a new connection does."""
        if self._open and self._length is not None and self._length <= _DRAIN_BYTES:
            patience = Deadline(_DRAIN_SECONDS)
            while not self._result:
                self._step(patience)
        # An idle connection still refers to the buffer.
        _take(self._data)

    def close(self) -> None:
        if not self._open:
            return
        self._open = False
        # A handle whose socket has closed is not kept, so that the next one looks the name up again.
        reusable = self._result == Result(0) and self._connection.getinfo(pycurl.ACTIVESOCKET) != -1
        self._connection.stop()
        if reusable:
            self._keep(self._connection)
        else:
            self._connection.close()

    def _step(self, deadline: Deadline) -> None:
        try:
            self._result = self._connection.step(deadline.left())
        except FetchError as error:
            self._result = Result(pycurl.E_OPERATION_TIMEDOUT, str(error))

    def _read_head(self, head: bytes) -> bool:
        """Takes in a head that libcurl has checked. Returns False for an interim response, such as 103."""
        start, *lines = head.decode("latin-1").split("\n")
        # libcurl lets anything pass that starts with HTTP/2.
        if not (parts := _STATUS_LINE.match(start)):
            raise FetchError("bad-response", "the response has no status code")
        version, status, reason = parts.groups()
        self.status, self.reason, self.headers = int(status), reason.strip(), header_dict(lines)
        length = self._connection.getinfo(pycurl.CONTENT_LENGTH_DOWNLOAD_T)
        self._length = None if length < 0 else length
        chunked = "Transfer-Encoding" in self.headers and "chunked" in self.headers["Transfer-Encoding"].lower()
        self._ends_by_closing = length < 0 and not chunked and version.upper().startswith("HTTP/1")
        return self.status >= 200 or self.status == 101

    def _download(self) -> bytes:
        terms, body = self._terms, Body(self.status, self.headers, self._terms, self._deadline, self.body_stream)
        if (self._length or 0) > body.max_bytes and not (terms.truncate or body.compressed):
            raise too_large(body.max_bytes)
        while True:
            body.feed(_take(self._data))
            if self._result or body.truncated:
                break
            # Trailers go where the headers went, and could fill the memory.
            _take(self._head)
            self._step(self._deadline)
        error = None if body.truncated else self._error()
        # Many servers end such a body without TLS's closing message, and browsers accept that.
        if error and not (self._ends_by_closing and _NO_CLOSE_NOTIFY.search(str(error))):
            raise error
        self.close()
        return body.finish(self._ends_by_closing)

    def _error(self) -> FetchError | None:
        return explain(self._result, self._connection, self._route) if self._result and self._result.code else None


def _take(buffer: io.BytesIO) -> bytes:
    data = buffer.getvalue()
    buffer.seek(0)
    buffer.truncate()
    return data
