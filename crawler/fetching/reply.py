"""Reads a response's head as tolerantly as a browser, and several times as fast as http.client's email parser."""

import re
from collections.abc import Iterable
from http.client import BadStatusLine, HTTPException, HTTPResponse, RemoteDisconnected

from urllib3 import HTTPHeaderDict

from .headers import TOKEN

MAX_HEAD_BYTES = 256 << 10

_STATUS_LINE = re.compile(rb"\s*HTTP/(\d(?:\.\d)?)[ \t]+([1-9]\d\d)(?!\d)(.*)", re.IGNORECASE)
_FIELD = re.compile(rf"^[ \t]*({TOKEN.pattern})[ \t]*:(.*)", re.MULTILINE)
_FOLD = re.compile(r"\n[ \t]+")


class Reply(HTTPResponse):
    """http.client still takes the body out of its framing."""

    fields: HTTPHeaderDict
    keeps_alive: bool
    _method: str

    def begin(self) -> None:
        version, lines = self._read_head()
        while self.status < 200 and self.status != 101:
            version, lines = self._read_head()
        self.fields = fields = parse_fields(lines)
        empty = self._method in ("HEAD", "CONNECT") or self.status in (101, 204, 304)
        self.chunked = not empty and "chunked" in _field(fields, "transfer-encoding")
        self.chunk_left = None
        self.length = 0 if empty else None if self.chunked else _length(_field(fields, "content-length"))
        wish = _field(fields, "connection")
        willing = "close" not in wish if version == b"1.1" else "keep-alive" in wish
        self.keeps_alive = willing and self.status != 101 and (self.chunked or self.length is not None)

    def _read_head(self) -> tuple[bytes, list[bytes]]:
        readline = self.fp.readline
        line = readline(MAX_HEAD_BYTES)
        while line in (b"\r\n", b"\n"):
            line = readline(MAX_HEAD_BYTES)
        if not line:
            raise RemoteDisconnected("the server closed the connection without an answer")
        if not (start := _STATUS_LINE.match(line)):
            raise BadStatusLine(f"the answer is not HTTP: it starts with {line[:40]!r}")
        self.status, self.reason = int(start[2]), start[3].strip().decode("latin-1")
        lines, room = [], MAX_HEAD_BYTES
        while (line := readline(room)) not in (b"\r\n", b"\n"):
            room -= len(line)
            if not room:
                raise HTTPException(f"the headers are larger than {MAX_HEAD_BYTES:,} bytes")
            if not line:
                raise ConnectionAbortedError("the headers were cut short")
            lines.append(line)
        return start[1], lines


def parse_fields(lines: Iterable[bytes]) -> HTTPHeaderDict:
    """Values are Latin-1, so that every byte survives. A malformed line costs no other."""
    text = b"".join(lines).decode("latin-1").replace("\r\n", "\n").replace("\r", " ").replace("\0", " ")
    if "\n " in text or "\n\t" in text:
        text = _FOLD.sub(" ", text)
    fields = HTTPHeaderDict()
    for name, value in _FIELD.findall(text):
        fields.add(name, value.strip(" \t"))
    return fields


def _field(fields: HTTPHeaderDict, name: str) -> str:
    return fields[name].lower() if name in fields else ""


def _length(value: str) -> int | None:
    lengths = {part.strip() for part in value.split(",")}
    if len(lengths) > 1:
        raise HTTPException("the Content-Length headers disagree")
    length = lengths.pop()
    return int(length) if length.isdecimal() and len(length) < 20 else None
