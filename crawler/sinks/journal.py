"""A file that grows by whole pieces, and can be cut back to the end of any of them."""

import os
import sys
import zlib
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Self

from .errors import OutputChanged, writing
from .protocol import Bookmark

_CHECKED_BYTES = 1024


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe or a device, which can be neither cut nor replaced."""
    return path.is_fifo() or path.is_char_device()


class Journal:
    """Appends without a buffer, so that a write that failed leaves nothing behind to come out later."""

    def __init__(self, file: FileIO, name: str, offset: int, tail: bytes, *, stream: bool) -> None:
        self._file = file
        self._name = name
        self._stream = stream
        self._tail = tail
        self.offset = offset

    @classmethod
    def of_stdout(cls, start: Bookmark) -> Self:
        # A stream even when it is redirected to a file: what `>>` found there is not ours to cut.
        return cls(FileIO(sys.stdout.fileno(), "w", closefd=False), "standard output", start.offset, b"", stream=True)

    @classmethod
    def open(cls, path: Path, start: Bookmark, name: str) -> Self:
        """Opens `path` cut back to `start`. Errors call it `name`."""
        with writing(name):
            stream = is_stream(path)
            tail = _cut(path, start) if start.offset and not stream else b""
            return cls(FileIO(path, "a" if start.offset else "w"), name, start.offset, tail, stream=stream)

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(self.offset, zlib.crc32(self._tail))

    def append(self, piece: bytes) -> None:
        rest = memoryview(piece)
        with writing(self._name):
            try:
                while rest:
                    rest = rest[os.write(self._file.fileno(), rest) :]
            except BaseException:
                self._roll_back()
                raise
        self.offset += len(piece)
        self._tail = (self._tail + piece[-_CHECKED_BYTES:])[-_CHECKED_BYTES:]

    def close(self) -> None:
        with writing(self._name):
            self._file.close()

    def _roll_back(self) -> None:
        if not self._stream:
            # If this fails too, a resume still cuts the half-written piece off.
            with suppress(OSError):
                self._file.truncate(self.offset)
                self._file.seek(self.offset)


def _cut(path: Path, start: Bookmark) -> bytes:
    """Cuts the file back to the bookmark, and returns the bytes that it now ends with."""
    if not path.exists() or path.stat().st_size < start.offset:
        raise OutputChanged(f"{path} was removed or shortened since the crawl last wrote to it")
    length = min(start.offset, _CHECKED_BYTES)
    with path.open("r+b") as file:
        file.seek(start.offset - length)
        if zlib.crc32(tail := file.read(length)) != start.checksum:
            raise OutputChanged(f"{path} was changed since the crawl last wrote to it")
        file.truncate(start.offset)
    return tail
