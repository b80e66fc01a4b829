"""Collects a body as it arrives: decompressed, and within the size cap."""

import io

from urllib3 import HTTPHeaderDict

from .codings import DAMAGE, decoders
from .deadline import Deadline
from .failures import too_large
from .protocol import FetchError, Terms


class Body:
    def __init__(self, headers: HTTPHeaderDict, terms: Terms, deadline: Deadline) -> None:
        self._decoders = decoders(headers["content-encoding"]) if "content-encoding" in headers else []
        self.compressed = bool(self._decoders)
        self._terms = terms
        self._deadline = deadline
        # It hands over its buffer without a copy, where joining pieces would need twice the body.
        self._buffer = io.BytesIO()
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
        room = self._terms.max_bytes - self._buffer.tell()
        if len(data) > room:
            if not self._terms.truncate:
                raise too_large(self._terms.max_bytes)
            data, self.truncated = data[:room], True
        self._buffer.write(data)
