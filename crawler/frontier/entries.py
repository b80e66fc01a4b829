"""A request as the frontier keeps it.

An entry's bytes are "<origin> " + order (7) + arrival (5) + tried (1) + strikes (1) + "<path> " + details. They sort
into the order in which an origin's URLs are fetched. The details are MessagePack, and hold only what is not default.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgpack
import orjson

from ..request import MAX_PRIORITY, Request, as_json
from ..urls.resolve import split

_HEAD = 14
_HISTORY_FIELDS = 5
_MAX_DEPTH = 2**24 - 1
_REQUEST_DEFAULTS: dict[str, object] = {
    "callback": None,
    "method": "GET",
    "body": None,
    "priority": 0,
    "fetcher": None,
    "actions": None,
    "proxy": None,
    "jar": None,
    "unique": True,
    "errback": None,
    "cookies": {},
}


def _shared_length(paths: list[str]) -> int:
    """Returns the length of the start that all of the paths have in common."""
    first, last = min(paths), max(paths)
    return next((at for at, character in enumerate(first) if character != last[at]), len(first))


@dataclass(slots=True)
class Entry:
    """A request, and where it came from."""

    request: Request
    depth: int = 0
    parent: str | None = None
    kind: str = "page"
    """Anything but a page is a request that a feature makes for itself."""
    chain: list[str] = field(default_factory=list)
    """The URLs that redirected here, first to last."""
    attempts: int = 0
    probes: int = 0
    """The attempts that use up no retry, such as those that probed an open circuit."""
    form: bytes = b""
    """The fingerprint of the POST that redirected here. Each form may get another answer from the same URL."""
    head: bytes = b""
    """Order and arrival, once it has been queued."""
    notes: dict[str, Any] = field(default_factory=dict)
    """What features keep from one attempt to the next, each under its own name."""

    @property
    def redirected_from(self) -> str | None:
        return self.chain[0] if self.chain else None

    @property
    def is_page(self) -> bool:
        return self.kind == "page"

    @property
    def tries(self) -> int:
        """The attempts that count against the crawl's retries."""
        return self.attempts - self.probes

    def child(self, request: Request, parent: str) -> "Entry":
        """Returns the entry of a request that was found on this one's page, whose URL is `parent`."""
        return Entry(request, self.depth + 1, parent)

    @property
    def identity(self) -> bytes | None:
        """What tells it from other requests of the same method and URL."""
        if self.request.actions:
            return (self.request.body or self.form) + orjson.dumps(self.request.actions)
        return self.request.body or self.form or None

    def order(self, levelled: bool) -> bytes:
        """Returns what it sorts by: higher priority first, then lower depth. If `levelled`, depth comes first."""
        priority = struct.pack(">I", MAX_PRIORITY - self.request.priority)
        depth = min(self.depth, _MAX_DEPTH).to_bytes(3)
        return depth + priority if levelled else priority + depth

    def details(self, origin: str, paths: Sequence[str] = ()) -> bytes:
        """Packs all but the URL, for any of `paths`. A parent on their origin is kept without the start they share."""
        request = self.request
        rare = {name: value for name, usual in _REQUEST_DEFAULTS.items() if (value := getattr(request, name)) != usual}
        if request.headers:
            rare["headers"] = list(request.headers.items())
        if request.meta:
            rare["meta"] = as_json(request.meta, "meta")
        if request.cb_kwargs:
            rare["cb_kwargs"] = as_json(request.cb_kwargs, "cb_kwargs")
        if self.notes:
            rare["notes"] = self.notes
        if self.kind != "page" or self.chain or self.attempts or self.form:
            rare["history"] = [self.kind, self.chain, self.attempts, self.probes, self.form]
        parent: str | tuple[int, str] | None = self.parent
        if self.parent and self.parent.startswith(origin + "/"):
            path = self.parent[len(origin) :]
            shared = _shared_length([path, *paths]) if paths else 0
            parent = shared, path[shared:]
        # The usual buffer, of 256 KiB, takes longer to get than these few bytes do to pack.
        packed: bytes = msgpack.packb([self.depth, parent, rare] if rare else [self.depth, parent], buf_size=256)
        return packed

    def to_bytes(self) -> bytes:
        """Packs the entry with its old place in line, for another try."""
        origin, path = split(self.request.url)
        head = (self.head or bytes(_HEAD))[: _HEAD - 2] + bytes([self.attempts > 0, 0])
        return b"%b %b%b %b" % (origin.encode(), head, path.encode(), self.details(origin, [path]))

    @staticmethod
    def url_of(raw: bytes) -> str:
        origin, rest = raw.split(b" ", 1)
        return (origin + rest[_HEAD : rest.index(b" ", _HEAD)]).decode()

    @classmethod
    def from_bytes(cls, raw: bytes) -> "Entry":
        origin, rest = raw.split(b" ", 1)
        path, details = rest[_HEAD:].split(b" ", 1)
        entry = cls.from_details(origin.decode(), path.decode(), details)
        entry.head = rest[:_HEAD]
        return entry

    @classmethod
    def from_details(cls, origin: str, path: str, details: bytes) -> "Entry":
        depth, parent, *more = msgpack.unpackb(details)
        rare: dict[str, Any] = more[0] if more else {}
        request = Request(origin + path)
        for name, value in rare.pop("headers", ()):
            request.headers.add(name, value)
        if "meta" in rare:
            request.meta = orjson.loads(rare.pop("meta"))
        if "cb_kwargs" in rare:
            request.cb_kwargs = orjson.loads(rare.pop("cb_kwargs"))
        # A newer celeriac may have added names, or fields at the end of the history.
        history = rare.pop("history", ())[:_HISTORY_FIELDS]
        for name, value in rare.items():
            if name in _REQUEST_DEFAULTS:
                setattr(request, name, value)
        if isinstance(parent, list):
            parent = origin + path[: parent[0]] + parent[1]
        entry = cls(request, depth, parent, *history)
        entry.notes = rare.get("notes") or entry.notes
        return entry
