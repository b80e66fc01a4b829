"""A request as HTTP/1.1 sends it. urllib3 would quote the URL a second time."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from .failures import unsendable
from .headers import TOKEN, header_line

METHODS_WITH_BODY = ("POST", "PUT", "PATCH")

_TARGET = re.compile(r"[!-~]+")
# The body is always sent whole, so any other word on its length would put the connection out of step.
_FRAMING = ("content-length", "transfer-encoding")


class Message(NamedTuple):
    method: str
    head: bytes
    body: bytes


def check_request_line(method: str, target: str) -> None:
    if not (TOKEN.fullmatch(method) and _TARGET.fullmatch(target)):
        raise unsendable()


def field_lines(headers: Iterable[tuple[str, str | bytes]]) -> list[bytes]:
    return [header_line(name, value) for name, value in headers if name.lower() not in _FRAMING]


def compose(method: str, target: str, headers: Iterable[tuple[str, str | bytes]], body: bytes | None) -> Message:
    check_request_line(method, target)
    lines = [f"{method} {target} HTTP/1.1".encode(), *field_lines(headers)]
    if body is not None or method in METHODS_WITH_BODY:
        lines.append(b"Content-Length: %d" % len(body or b""))
    return Message(method, b"\r\n".join(lines) + b"\r\n\r\n", body or b"")
