"""Collects a body as it arrives: decompressed, and within the size cap."""

import io

from urllib3 import HTTPHeaderDict

from .codings import DAMAGE, decoders
from .deadline import Deadline
from .failures import too_large
from .protocol import BodyStream, FetchError, Terms

STREAM_STEP = 1 << 20
"""A body that is streamed gets the request's time-out afresh after each this many bytes."""


class Body:
    def __init__(
        self, status: int, headers: HTTPHeaderDict, terms: Terms, deadline: Deadline, stream: BodyStream | None = None
    ) -> None:
        is_success = 200 <= status < 300
        self._stream = stream if is_success else None
        coding = headers.get("content-encoding", "")
        if self._stream:
            self._stream.begin()
            coding = "" if self._stream.keeps_gzip and coding.lower() in ("gzip", "x-gzip") else coding
        self._decoders = decoders(coding) if coding else []
        self.compressed = bool(self._decoders)
        self._terms = terms
        self._deadline = deadline
        # It hands over its buffer without a copy, where joining pieces would need twice the body.
        self._buffer = io.BytesIO()
        self._size = 0
        self.max_bytes = terms.max_bytes if is_success or not terms.stream else min(terms.max_bytes, STREAM_STEP)
        """A file's cap is no measure for an error page, which is held in memory."""
        self._begun = False
        self.truncated = False

    def feed(self, data: bytes) -> None:
        if not data:
            return
        self._begun = True
        try:
            self._pass(data, 0)
        except DAMAGE as error:
            raise FetchError("bad-response", f"the body cannot be decompressed: {error}") from error

    def finish(self, ended_by_closing: bool) -> bytes:
        """Returns the body. If only the connection's closing marked its end, compression must show that it is whole."""
        if ended_by_closing and self._begun and not self.truncated and not all(d.finished for d in self._decoders):
            raise FetchError("bad-response", "the compressed body was cut short")
        return self._buffer.getvalue()

    def _pass(self, data: bytes, layer: int) -> None:
        if layer == len(self._decoders):
            self._keep(data)
            return
        for piece in self._decoders[layer].feed(data):
            # Layers of compression can take long and yield nothing.
            self._deadline.left()
            self._pass(piece, layer + 1)
            if self.truncated:
                return

    def _keep(self, data: bytes) -> None:
        room = self.max_bytes - self._size
        if len(data) > room:
            if not self._terms.truncate:
                raise too_large(self.max_bytes)
            data, self.truncated = data[:room], True
        before, self._size = self._size, self._size + len(data)
        (self._stream or self._buffer).write(data)
        if self._stream and before // STREAM_STEP < self._size // STREAM_STEP:
            self._deadline.extend_to(self._terms.timeout)
