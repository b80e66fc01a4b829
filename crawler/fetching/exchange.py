"""A response whose head has come, and the connection that it holds until its body is read or given up."""

import contextlib
import io
from collections.abc import Iterator
from http.client import HTTPException, IncompleteRead

from .body import Body
from .connection import Connection
from .deadline import Deadline
from .idle import Idle
from .protocol import FetchError, Terms
from .reply import Reply

_PIECE = 1 << 16
_DRAIN_BYTES = 16 << 10
_DRAIN_SECONDS = 0.02


class Exchange:
    """It is the `raw` of a requests response, so that the caps hold for a session's hook that reads the body."""

    def __init__(
        self, connection: Connection, reply: Reply, idle: Idle[Connection], terms: Terms, deadline: Deadline
    ) -> None:
        self.headers = reply.fields
        self._connection: Connection | None = connection
        self._reply = reply
        self._idle = idle
        self._terms = terms
        self._deadline = deadline
        self._body: io.BytesIO | None = None

    def read(self, size: int = -1) -> bytes:
        if self._body is None:
            self._body = io.BytesIO(self._download())
        return self._body.read(size)

    def stream(self, size: int, decode_content: bool) -> Iterator[bytes]:
        """In one piece, or requests would hold two more copies of the body while it joins them."""
        yield self.read()

    def skip(self) -> None:
        """Gives up the body. A small one that comes at once costs less to drain than a new connection does."""
        reply, drained = self._reply, False
        if self._connection and reply.keeps_alive and reply.length is not None and reply.length <= _DRAIN_BYTES:
            self._connection.stream.limit(Deadline(_DRAIN_SECONDS))
            with contextlib.suppress(FetchError, OSError, HTTPException):
                reply.read()
                drained = True
        self._release(reusable=drained)

    def close(self) -> None:
        self._release(reusable=False)

    def _download(self) -> bytes:
        reply = self._reply
        body = Body(self.headers, reply.length, self._terms, self._deadline)
        # Unlike read, read1 stays bounded when a chunk claims a negative size.
        while not body.truncated and reply.length != 0 and (piece := reply.read1(_PIECE)):
            body.feed(piece)
        if reply.length and not body.truncated:
            raise IncompleteRead(b"")
        self._release(reusable=reply.keeps_alive and not body.truncated)
        return body.finish()

    def _release(self, reusable: bool) -> None:
        connection, self._connection = self._connection, None
        if connection is None:
            return
        self._reply.close()
        if reusable:
            self._idle.put(connection.route, connection)
        else:
            connection.close()
