"""A file that grows by whole pieces, and can be cut back to the end of any of them."""

import os
import sys
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Self

from celeriac.crawler.sinks.errors import OutputChanged, writing


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe or a device, which can be neither cut nor replaced."""
    return path.is_fifo() or path.is_char_device()


class Journal:
    """Unbuffered, so that a write that failed leaves nothing behind to come out later."""

    def __init__(self, file: FileIO, name: str, offset: int, *, stream: bool) -> None:
        self._file = file
        self._name = name
        self._stream = stream
        self.offset = offset

    @classmethod
    def of_stdout(cls, offset: int) -> Self:
        # A stream even when it is redirected to a file: what `>>` found there is not ours to cut.
        return cls(FileIO(sys.stdout.fileno(), "w", closefd=False), "standard output", offset, stream=True)

    @classmethod
    def at(cls, path: Path, offset: int, ending: bytes, name: str) -> Self:
        """Opens `path` cut back to `offset`, where a piece must end in `ending`. Errors call it `name`."""
        with writing(name):
            stream = is_stream(path)
            if offset and not stream:
                _cut(path, offset, ending)
            return cls(FileIO(path, "a" if offset else "w"), name, offset, stream=stream)

    def append(self, piece: bytes) -> None:
        rest = memoryview(piece)
        with writing(self._name):
            try:
                while rest:
                    rest = rest[os.write(self._file.fileno(), rest) :]
            except BaseException:
                self._take_back()
                raise
        self.offset += len(piece)

    def close(self) -> None:
        with writing(self._name):
            self._file.close()

    def _take_back(self) -> None:
        if not self._stream:
            # If this fails too, a resume still cuts the half-written piece off.
            with suppress(OSError):
                self._file.truncate(self.offset)
                self._file.seek(self.offset)


def _cut(path: Path, offset: int, ending: bytes) -> None:
    if not path.exists() or path.stat().st_size < offset:
        raise OutputChanged(f"{path} was removed or shortened since the crawl last wrote to it")
    with path.open("r+b") as file:
        file.seek(offset - len(ending))
        if file.read(len(ending)) != ending:
            raise OutputChanged(f"{path} was changed since the crawl last wrote to it")
        file.truncate(offset)
