"""A checkpoint's bytes: a line with the format's version, a zstd stream of MessagePack rows, and a SHA-256 of both."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

import msgpack

from ...settings.errors import BadInput
from ..common.zstd import zstd
from .migrations import FORMAT, migrate

_HEAD = re.compile(rb"celeriac checkpoint ([1-9]\d{0,8})\n")
_DIGEST_BYTES = 32
_BLOCK = 1 << 18


def write_rows(out: IO[bytes], rows: Iterable[Any]) -> None:
    digest, compressor = hashlib.sha256(), zstd.ZstdCompressor(1)

    def write(data: bytes) -> None:
        digest.update(data)
        out.write(data)

    write(b"celeriac checkpoint %d\n" % FORMAT)
    for row in rows:
        write(compressor.compress(msgpack.packb(row)))
    write(compressor.flush())
    out.write(digest.digest())


def _blocks(file: IO[bytes], end: int) -> Iterator[bytes]:
    while (left := end - file.tell()) > 0:
        yield file.read(min(left, _BLOCK))


def read_rows(file: IO[bytes], name: str) -> Iterator[Any]:
    """Checks the whole file, and then returns its rows in the present format."""
    end = file.seek(0, os.SEEK_END) - _DIGEST_BYTES
    file.seek(0)
    head = _HEAD.fullmatch(first := file.readline(64))
    if head and int(head[1]) > FORMAT:
        raise BadInput(
            f"{name} was written by a newer celeriac (format {int(head[1])}); upgrade this one to restore it"
        )
    digest = hashlib.sha256(first)
    for block in _blocks(file, end):
        digest.update(block)
    if not head or file.read() != digest.digest():
        raise BadInput(f"{name} is damaged or cut off")
    file.seek(len(first))
    return migrate(_rows(file, end), int(head[1]))


def _rows(file: IO[bytes], end: int) -> Iterator[Any]:
    decompressor, unpacker = zstd.ZstdDecompressor(), msgpack.Unpacker(max_buffer_size=0)
    for block in _blocks(file, end):
        # A block of items that repeat themselves can hold gigabytes.
        unpacker.feed(decompressor.decompress(block, _BLOCK))
        yield from unpacker
        while not (decompressor.needs_input or decompressor.eof):
            unpacker.feed(decompressor.decompress(b"", _BLOCK))
            yield from unpacker
