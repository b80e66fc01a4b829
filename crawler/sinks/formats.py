"""The file formats, by suffix."""

import gzip
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, ClassVar

import orjson

from .protocol import Exchange, Item

# DEL and C1 in UTF-8. JSON escapes only the controls below the space.
_CONTROL = re.compile(rb"\x7f|\xc2[\x80-\x9f]")


class Format:
    """Encodes JSON Lines, and is the base of the other formats. A file can be cut after what any call returns."""

    # Whether the appended bytes are only a spool, of which `convert` makes the file.
    spooled: ClassVar[bool] = False

    def items(self, items: Iterable[Item]) -> bytes:
        return b"".join(orjson.dumps(item, option=orjson.OPT_APPEND_NEWLINE) for item in items)

    def exchanges(self, exchanges: Sequence[Exchange]) -> bytes:
        return b""

    def header(self, name: str) -> bytes:
        """Returns the bytes that a new file starts with."""
        return b""

    def empty(self) -> bytes:
        """Returns the bytes that make a file valid when nothing was written to it."""
        return b""

    def convert(self, spool: Path, out: BinaryIO) -> None:
        raise NotImplementedError


class TerminalLines(Format):
    """Encodes JSON Lines with every control character escaped, so that a terminal obeys none."""

    def items(self, items: Iterable[Item]) -> bytes:
        return _CONTROL.sub(lambda match: b"\\u%04x" % match[0][-1], super().items(items))


class GzippedLines(Format):
    def items(self, items: Iterable[Item]) -> bytes:
        lines = super().items(items)
        return lines and gzip.compress(lines, compresslevel=6, mtime=0)

    def empty(self) -> bytes:
        return gzip.compress(b"", mtime=0)


class JsonArray(Format):
    spooled = True

    def convert(self, spool: Path, out: BinaryIO) -> None:
        out.write(b"[")
        with spool.open("rb") as lines:
            for number, line in enumerate(lines):
                out.write((b",\n" if number else b"\n") + line[:-1])
        out.write(b"\n]\n")


class Csv(Format):
    spooled = True

    def convert(self, spool: Path, out: BinaryIO) -> None:
        from .spreadsheet import write_csv

        write_csv(lambda: _read(spool), out)


class Parquet(Format):
    spooled = True

    def convert(self, spool: Path, out: BinaryIO) -> None:
        from .parquet import write_parquet

        write_parquet(lambda: _read(spool), out)


class Warc(Format):
    def items(self, items: Iterable[Item]) -> bytes:
        return b""

    def exchanges(self, exchanges: Sequence[Exchange]) -> bytes:
        from .warc import exchange_records

        return exchange_records(exchanges)

    def header(self, name: str) -> bytes:
        from .warc import info_record

        return info_record(name)


FORMATS: dict[str, type[Format]] = {
    ".jsonl": Format,
    ".ndjson": Format,
    ".jsonl.gz": GzippedLines,
    ".ndjson.gz": GzippedLines,
    ".json": JsonArray,
    ".csv": Csv,
    ".parquet": Parquet,
    ".warc.gz": Warc,
}


def format_of(target: str) -> type[Format] | None:
    return next((kind for suffix, kind in FORMATS.items() if target.lower().endswith(suffix)), None)


def _read(spool: Path) -> Iterator[Item]:
    with spool.open("rb") as lines:
        yield from map(orjson.loads, lines)
