"""Spreads the rows of a single server's checkpoint over a cluster's shards, which is how a crawl moves to one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import msgpack

from ..frontier import failures, keys
from ..frontier.client import RedisClient
from ..frontier.entries import Entry
from ..frontier.packing import pack, unpack
from ..frontier.remembered import Remembered
from ..urls.domains import domain_of
from ..urls.resolve import host_of
from .dump import SHARD

Row = tuple[str, str, list[Any]]

_HOME_PARTS = ("spec", "stats", "inbox", "marks", "state", "firsts", "log", "cursors", "overflow", "redirects")
_REBUILT_PARTS = ("ready", "own", "unproven", "batches", "parked")
# What the batches in progress and the dispatchers had noted in the crawl's record.
# fmt: off
_TRANSIENT_FIELDS = (
    "job", "erring", "unproven_flight", "parse_bytes", "store_bytes", "in_line", "waits_for_room", "urls_wait",
    "redis_full", "large_at", "sampled",
)
# fmt: on
_HOME_FIELDS = ("overflow", "log_full", "previous", "error")


def _pairs(values: list[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(values[::2], values[1::2], strict=True)


class Spreader:
    """`read_rows` is called twice, since a queued URL does not say which domain it is of.

    A fingerprint does not either. So the seen set and the features' tables are copied whole to every shard.
    """

    def __init__(self, redis: RedisClient, read_rows: Callable[[], Iterator[Any]]) -> None:
        self._redis = redis
        self._read_rows = read_rows
        self._counts = [Counter[str]() for _ in redis.shards]
        self._shard_of_number: dict[int, int] = {}
        self._leased: list[bytes] = []
        rows = read_rows()
        self._id, packed = next(rows)
        self._record = unpack(packed)
        for _, key, values in rows:
            self._survey(key, values)
        self._leased_of = Counter(row.partition(b"\0")[0] for row in self._leased)

    def _survey(self, key: str, values: list[Any]) -> None:
        if key == keys.part(self._id, "origins"):
            self._shard_of_number |= {
                unpack(each)["number"]: self._shard_of_url(origin) for origin, each in _pairs(values)
            }
        elif key.startswith(keys.BATCH):
            self._leased += [row for field, row in _pairs(values) if field != b"record"]

    def _shard_of_domain(self, domain: bytes) -> int:
        return self._redis.shard_of(domain.decode()).number

    def _shard_of_url(self, url: bytes | str) -> int:
        return self._redis.shard_of_url(f"{url.decode() if isinstance(url, bytes) else url}/").number

    def rows(self) -> Iterator[Any]:
        """Yields the rows of a checkpoint of this cluster, but with each shard's record at the end."""
        rows = self._read_rows()
        yield next(rows)
        for row in rows:
            for shard, own in self._spread(*row):
                yield SHARD, shard, None
                yield own
        for row in self._leased:
            yield SHARD, self._shard_of_domain(row.partition(b"\0")[0]), None
            yield "ZADD", keys.part(self._id, "later"), [0, row]
        yield from ((SHARD, shard.number, pack(self._record_of(shard.number))) for shard in self._redis.shards)

    def _spread(self, command: str, key: str, values: list[Any]) -> Iterator[tuple[int, Row]]:
        part = "memory" if key.startswith(keys.MEMORY) else key.removeprefix(keys.part(self._id, ""))
        if part in _HOME_PARTS or part.startswith(keys.SHARED):
            yield 0, (command, key, values)
        elif rows_of := {"domains": self._domain_rows, "origins": self._origin_rows}.get(part):
            yield from (row for pair in _pairs(values) for row in rows_of(*pair))
        elif owner := self._owner(part):
            by_shard: dict[int, list[bytes]] = defaultdict(list)
            for pair in _pairs(values):
                by_shard[owner(*pair)] += pair
            yield from ((shard, (command, key, own)) for shard, own in by_shard.items())
        elif part not in _REBUILT_PARTS and not key.startswith(keys.BATCH):
            yield from ((shard.number, (command, key, values)) for shard in self._redis.shards)

    def _owner(self, part: str) -> Callable[[bytes, bytes], int] | None:
        """Returns what tells the shard of a hash's field and value, or of a sorted set's score and member."""
        owners: dict[str, Callable[[bytes, bytes], int]] = {
            "queue": lambda _, member: self._shard_of_number[int.from_bytes(member[:4])],
            "later": lambda _, row: self._shard_of_domain(row.partition(b"\0")[0]),
            "cookies": lambda field, _: self._shard_of_domain(field.partition(b" ")[0]),
            "robots": lambda origin, _: self._shard_of_url(origin),
            "failures": lambda _, listing: self._shard_of_url(failures.read(listing)[0].url),
            "memory": self._shard_of_memory,
        }
        return owners.get({"runnable": "later", "skips": "failures"}.get(part, part))

    def _shard_of_memory(self, field: bytes, packed: bytes) -> int:
        return 0 if field == b"format" else self._shard_of_url(Entry.url_of(Remembered.from_bytes(packed).entry))

    def _domain_rows(self, name: bytes, packed: bytes) -> Iterator[tuple[int, Row]]:
        shard, domain = self._shard_of_domain(name), unpack(packed)
        domain["queued"] += self._leased_of[name]
        is_active = domain["open"] > 0
        self._counts[shard].update(open=domain["open"], active=is_active, proven=is_active and "proven" in domain)
        yield shard, ("HSET", keys.part(self._id, "domains"), [name, pack(domain)])
        if is_active:
            yield shard, ("ZADD", keys.part(self._id, "ready" if "proven" in domain else "unproven"), [0, name])

    def _origin_rows(self, name: bytes, packed: bytes) -> Iterator[tuple[int, Row]]:
        shard = self._shard_of_url(name)
        if unpack(packed).get("job", {}).get("busy"):  # its robots.txt was being fetched
            origin = msgpack.unpackb(packed, raw=True)
            del origin[b"job"]
            packed, domain = pack(origin), domain_of(host_of(f"{name.decode()}/"))
            yield shard, ("ZADD", keys.part(self._id, "later"), [0, b"%b\0%b" % (domain.encode(), name)])
        yield shard, ("HSET", keys.part(self._id, "origins"), [name, packed])

    def _record_of(self, shard: int) -> dict[str, Any]:
        """Returns a shard's record, in which every open URL is queued and nothing is in progress."""
        old, counts, shards = self._record, self._counts[shard], len(self._redis.shards)
        record = {
            name: value for name, value in old.items() if name not in _TRANSIENT_FIELDS + _HOME_FIELDS * bool(shard)
        }
        deferred = 0 if shard else old["open"] - sum(each["open"] for each in self._counts)
        record |= dict.fromkeys(("open", "queued"), counts["open"] + deferred)
        record |= {"active": int(counts["active"]), "proven": int(counts["proven"]), "reserved": 0, "batches": 0}
        record |= {"backlog": dict.fromkeys(old["backlog"], 0), "format": keys.FORMAT, "shards": shards}
        if old["terms"].get("changed_only"):  # as format 1 has it
            record["terms"] = old["terms"] | {"closes": True}
        if not shard:
            return record | {"is_spread": True, "peers": list(range(1, shards))}
        totals = "pages", "requests", "items", "entries", "log_bytes", "trimmed_items", "trimmed_entries"
        return record | dict.fromkeys(totals, 0) | {"shard": shard}
