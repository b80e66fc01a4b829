"""Content codings, undone a bounded piece at a time. pycurl's libcurl lacks zstd, and misses a stream cut short."""

import zlib
from collections.abc import Callable, Iterator
from typing import Protocol

import brotli  # type: ignore[import-untyped]

from ..common.zstd import zstd
from .protocol import FetchError

ACCEPTED = "gzip, deflate, br, zstd"
DAMAGE = (zlib.error, brotli.error, zstd.ZstdError)

_PIECE = 1 << 16
_MOST_LAYERS = 4
_FLUSH_MARK = b"\0\0\xff\xff"
# RFC 9659's limit for HTTP. The library's own lets a few bytes claim 128 MB.
_ZSTD_WINDOW_LOG = 23


class Decoder(Protocol):
    @property
    def finished(self) -> bool:
        """Whether the data ends at a place where its sender may have meant it to end."""

    def feed(self, data: bytes) -> Iterator[bytes]: ...


class _Deflate:
    """Servers mix up gzip, zlib and raw deflate, so the first bytes decide. Junk after the end is dropped."""

    def __init__(self) -> None:
        self._inflater: zlib._Decompress | None = None
        self._held = b""
        self._tail = b""
        self._ended = False
        self._in_junk = False

    @property
    def finished(self) -> bool:
        if self._inflater is None:
            return self._ended
        # Some servers flush the stream but never finish it, and some leave out the checksum at its end.
        if self._tail == _FLUSH_MARK:
            return True
        probe = self._inflater.copy()
        try:
            # Four more bytes reach the end of a checksum only if all that comes before the checksum is here.
            probe.decompress(bytes(4))
        except zlib.error as error:
            return str(error).endswith(("data check", "length check"))
        return probe.eof and self._wrapped

    def feed(self, data: bytes) -> Iterator[bytes]:
        self._tail = (self._tail + data[-4:])[-4:]
        data, self._held = self._held + data, b""
        while not self._in_junk:
            if self._inflater is None:
                if len(data) < 2:
                    self._held = data
                    return
                is_gzip = data.startswith(b"\x1f\x8b")
                if self._ended and not is_gzip:
                    self._in_junk = True
                    return
                is_zlib = data[0] & 15 == 8 and int.from_bytes(data[:2]) % 31 == 0
                self._wrapped = is_gzip or is_zlib
                self._inflater = zlib.decompressobj(31 if is_gzip else 15 if is_zlib else -15)
            piece = self._inflater.decompress(data, _PIECE)
            yield piece
            if self._inflater.eof:
                data, self._inflater, self._ended = self._inflater.unused_data, None, True
            elif not (data := self._inflater.unconsumed_tail) and len(piece) < _PIECE:
                return


class _Brotli:
    def __init__(self) -> None:
        self._decompressor = brotli.Decompressor()

    @property
    def finished(self) -> bool:
        return bool(self._decompressor.is_finished())

    def feed(self, data: bytes) -> Iterator[bytes]:
        while not self.finished:
            piece = self._decompressor.process(data, output_buffer_limit=_PIECE)
            yield piece
            if not piece and self._decompressor.can_accept_more_data():
                return
            data = b""


class _Zstd:
    def __init__(self) -> None:
        self._start_frame()

    @property
    def finished(self) -> bool:
        return self._decompressor.eof

    def feed(self, data: bytes) -> Iterator[bytes]:
        while data or not (self.finished or self._decompressor.needs_input):
            if self.finished:
                self._start_frame()
            yield self._decompressor.decompress(data, _PIECE)
            data = self._decompressor.unused_data

    def _start_frame(self) -> None:
        options = {int(zstd.DecompressionParameter.window_log_max): _ZSTD_WINDOW_LOG}
        self._decompressor = zstd.ZstdDecompressor(options=options)


_DECODERS: dict[str, Callable[[], Decoder]] = {
    "gzip": _Deflate,
    "x-gzip": _Deflate,
    "deflate": _Deflate,
    "br": _Brotli,
    "zstd": _Zstd,
}


def decoders(content_encoding: str) -> list[Decoder]:
    """Returns the decoders, outermost first. Like a browser, it passes over names such as `none` and `utf-8`."""
    names = [name for part in content_encoding.lower().split(",") if (name := part.strip()) in _DECODERS]
    if len(names) > _MOST_LAYERS:
        raise FetchError("bad-response", f"the body is compressed {len(names)} times over")
    return [_DECODERS[name]() for name in reversed(names)]
