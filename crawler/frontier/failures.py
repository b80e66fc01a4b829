"""How a URL that failed or was skipped is written down."""

import copy
import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import msgpack

from ...settings.secrets import redact
from ..common.clock import timestamp
from ..request import Request
from . import keys
from .client import RedisClient
from .entries import Entry
from .packing import from_fields

_MAX_ERROR = 1000
_MAX_REASON = 100


@dataclass(frozen=True)
class Failure:
    """A URL that failed for good, or that was left alone on purpose. The list of reasons may grow."""

    url: str
    reason: str
    status: int | None = None
    error: str | None = None
    parent: str | None = None
    attempts: int = 0
    failed_at: str | None = None
    redirected_from: str | None = None
    outcome: str = "failed"
    """`failed` or `skipped`."""
    meta: dict[str, Any] = field(default_factory=dict, hash=False)
    """That of the request which failed."""
    referrers: list[str] | None = None
    """The pages that link to it, under `check_links`."""

    @property
    def request(self) -> Request:
        """The request that failed. Outside of a spider's hooks, it has only the URL and `meta`."""
        return vars(self).get("_request") or Request(self.url, meta=self.meta)

    def with_request(self, request: Request) -> "Failure":
        vars(self)["_request"] = request
        return self

    @classmethod
    def of(cls, entry: Entry, reason: str, error: str | None, status: int | None, outcome: str) -> "Failure":
        said = None if error is None else redact(error)[:_MAX_ERROR].encode(errors="replace").decode()
        url, first, meta = entry.request.url, entry.redirected_from, copy.deepcopy(entry.request.meta)
        reason = " ".join(str(reason).encode(errors="replace").decode().split())[:_MAX_REASON] or "bad-response"
        return cls(url, reason, status, said, entry.parent, entry.attempts, timestamp(), first, outcome, meta)


def write(failure: Failure, entry: Entry | None = None) -> bytes:
    """Packs a failure behind its reason, by which the scripts count it. With its entry, it can be retried."""
    fields: list[Any] = [dataclasses.asdict(failure) | {"meta": {}}, entry and entry.to_bytes()]
    return b"%b %b" % (quote(failure.reason).encode(), msgpack.packb(fields))


def read(listing: bytes) -> tuple[Failure, bytes | None]:
    # A reason of format 1 may have spaces in it, so the packed array is known by its first byte.
    fields, entry, *_ = msgpack.unpackb(re.split(rb" (?=[\x92-\x9f])", listing, maxsplit=1)[1])
    return from_fields(Failure, fields | {"meta": Entry.from_bytes(entry).request.meta if entry else {}}), entry


def read_redirects(redis: RedisClient, crawl_id: str) -> Iterator[tuple[bytes, bytes]]:
    """Yields the fingerprint of each URL that redirected, and that of its target."""
    return ((source, target[:8]) for source, target in redis.scan(keys.part(crawl_id, "redirects")))
