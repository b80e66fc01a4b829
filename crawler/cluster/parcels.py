"""Reads parcels from the shards' outboxes, and readies them for delivery."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import msgpack

from ..frontier import keys
from ..frontier.client import RedisClient
from .records import NO_PARCEL, Parcel, ShardReport

_READ_BYTES = 8 << 20
_MOST_PARCELS = 500
_DELIVERY_BYTES = 64 << 10
"""About a thousand URLs, so that no script holds Redis up for long."""


def is_later(parcel_id: str, other: str) -> bool:
    return [*map(int, parcel_id.split("-"))] > [*map(int, other.split("-"))]


def waiting_for(source: int, reports: Mapping[int, ShardReport]) -> dict[int, str]:
    """Returns the shards for which the source has parcels, each with the id of the last one that it has taken."""
    sent = reports[source].sent
    taken = {shard: report.last_from(source) for shard, report in reports.items() if sent and sent[shard] != NO_PARCEL}
    return {shard: last for shard, last in taken.items() if is_later(sent[shard], last)}


def read_parcels(source: RedisClient, crawl_id: str, after: Mapping[int, str], largest: int) -> dict[int, list[Parcel]]:
    """Returns the next parcels for each of the shards in `after`, a few megabytes for each at most."""
    count = max(1, min(_MOST_PARCELS, _READ_BYTES // max(largest, 1)))
    outboxes = [keys.outbox(crawl_id, shard) for shard in after]
    parcels: dict[int, list[Parcel]] = {}
    for key, entries in source.call("XREAD", "COUNT", count, "STREAMS", *outboxes, *after.values()):
        shard = int(key.rpartition(b"-")[2])
        ids = itertools.pairwise([after[shard], *(entry_id.decode() for entry_id, _ in entries)])
        parcels[shard] = [
            _parcel(source.number, before, own, fields) for (before, own), (_, fields) in zip(ids, entries, strict=True)
        ]
    return parcels


def _parcel(source: int, before: str, own: str, fields: dict[bytes, bytes]) -> Parcel:
    if b"found" in fields:
        return Parcel(source, own, before, found=fields[b"found"])
    items = msgpack.unpackb(fields[b"items"]) if fields[b"items"] else []
    marks = [f"{item_id} {int(fields[b'revivals'])}" for item_id, _ in items]
    return Parcel(source, own, before, None, fields[b"items"], fields[b"exchanges"], len(items), marks)


def drop_repeated_items(home: RedisClient, crawl_id: str, parcels: Sequence[Parcel]) -> None:
    """Takes out the items that the log has already. A shard that has lost a commit in a failover makes it again."""
    marks = [mark for parcel in parcels for mark in parcel.marks or ()]
    scores = home.call("ZMSCORE", keys.part(crawl_id, "logged"), *marks) if marks else []
    logged = {mark for mark, score in zip(marks, scores, strict=True) if score is not None}
    for parcel in parcels:
        if parcel.marks and not logged.isdisjoint(parcel.marks):
            is_new = [mark not in logged for mark in parcel.marks]
            items = list(itertools.compress(msgpack.unpackb(parcel.items), is_new))
            parcel.items, parcel.count = msgpack.packb(items), len(items)


def deliveries(parcels: Sequence[Parcel]) -> Iterator[list[Parcel]]:
    """Yields the parcels in order, as many at a time as one script should take."""
    some: list[Parcel] = []
    size = 0
    for parcel in parcels:
        if some and size + parcel.size > _DELIVERY_BYTES:
            yield some
            some, size = [], 0
        some.append(parcel)
        size += parcel.size
    if some:
        yield some
