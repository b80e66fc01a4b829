"""A crawl's state and counters."""

import bisect
import dataclasses
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

from ..common.clock import timestamp
from ..features.registry import warnings_of
from ..features.warnings import CrawlWarning, Totals, recorded_warnings
from ..frontier import keys, memory
from ..frontier.client import RedisClient
from ..frontier.crawl_record import CrawlRecord
from ..frontier.options import StoredOptions
from ..frontier.seen import Bloom
from ..frontier.spread import Piece, pieces_of, read_counters, whole_record
from .waiting import crawl_waits_on
from .webhooks import webhook_warnings

State = Literal["idle", "running", "paused", "stopping", "stopped"]

LATENCY_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, float("inf"))
CHECKPOINT_AT = "checkpoint_at"


@dataclass(frozen=True)
class Stats:
    requests_sent: int = 0
    requests_failed: int = 0
    """No response came."""
    responses_ok: int = 0
    responses_error: int = 0
    items_scraped: int = 0
    items_dropped: int = 0
    urls_enqueued: int = 0
    urls_filtered: int = 0
    """Links that were not queued: seen before, or refused."""
    bytes_downloaded: int = 0
    pages_unchanged: int = 0
    active_workers: int = 0
    files_saved: int = 0
    """Those that were there and unchanged count too."""


@dataclass(frozen=True)
class BloomStatus:
    capacity: int
    urls: int
    bytes: int
    error_rate: float
    """The estimated share of new URLs that is now lost."""
    over_capacity: bool


@dataclass(frozen=True)
class Status:
    """A crawl at one moment. Later versions may add fields, and values of `reason` and `waiting_on`."""

    id: str
    name: str
    state: State
    reason: str | None
    error: str | None
    spider: str | None
    started_at: str
    finished_at: str | None
    pages: int
    queued: int
    in_flight: int
    backlog: dict[str, int]
    """The batches in each stage."""
    waiting_on: str | None
    failed: dict[str, int]
    """The URLs that failed, by reason."""
    skipped: int
    stats: Stats
    bloom: BloomStatus | None
    checkpoint_at: str | None
    warnings: list[CrawlWarning] = dataclasses.field(default_factory=list)
    tenant: str | None = None

    @property
    def warning_kinds(self) -> list[str]:
        """Each kind of warning that the crawl has, once."""
        return list(dict.fromkeys(warning.kind for warning in self.warnings))


def latency_bucket(seconds: float) -> str:
    return f"latency {LATENCY_BOUNDS[bisect.bisect_left(LATENCY_BOUNDS, seconds)]}"


def has_ended(record: CrawlRecord) -> bool:
    """Tells whether a crawl has finished or reached a limit, so that the same command starts a new one."""
    return record["state"] == "stopped" and record["reason"] not in ("requested", "error")


def _state(redis: RedisClient, crawl_id: str, record: CrawlRecord) -> State:
    state: State = record["state"]
    has_nothing = state == "running" and record.get("opened") and not record["open"] and not record["batches"]
    has_nothing = has_nothing and (record.get("is_idle") or not record.get("is_spread"))  # a parcel may be on its way
    return "idle" if has_nothing and not redis.call("EXISTS", keys.part(crawl_id, "inbox")) else state


def _bloom(pieces: list[Piece], crawl_id: str) -> BloomStatus:
    """Each shard has a filter of its own. This describes the fullest."""
    spec, count = StoredOptions.read(pieces[0].redis, crawl_id).spec(), max(piece.record["seen"] for piece in pieces)
    bloom = Bloom(spec.expected_urls, spec.error_rate)
    # The count leaves out the URLs that the filter took for seen, which are many once it is full.
    return BloomStatus(bloom.capacity, count, -(-bloom.bits // 8), bloom.error_rate_at(count), count >= bloom.capacity)


def read_status(redis: RedisClient, crawl_id: str) -> Status:
    record = whole_record(pieces := pieces_of(redis, crawl_id))
    counters, fleet = read_counters(pieces, crawl_id), redis.record(keys.FLEET) or {}
    state = _state(redis, crawl_id, record)
    counters["active_workers"] = 0 if state == "stopped" else fleet.get("workers", 0)
    failed = {unquote(name[7:]): count for name, count in counters.items() if name.startswith("failed ") and count}
    totals = Totals(counters, record["pages"], record.get("reason"))
    is_held = any(memory.is_waiting(piece.record) for piece in pieces)
    held = [CrawlWarning("redis-full", None, memory.ADVICE)] if is_held else []
    held += webhook_warnings(redis, record)
    return Status(
        id=crawl_id,
        name=record["name"],
        state=state,
        reason=record.get("reason"),
        error=record.get("error"),
        spider=record.get("spider"),
        tenant=record["terms"].get("tenant"),
        started_at=timestamp(record["started"]),
        finished_at=timestamp(record["finished"]) if "finished" in record else None,
        pages=record["pages"],
        queued=record["queued"],
        in_flight=record["flight"],
        backlog={stage: record["backlog"][stage] for stage in ("fetch", "parse", "store")},
        waiting_on=crawl_waits_on(pieces, crawl_id, fleet) if state in ("running", "stopping") else None,
        failed=dict(sorted(failed.items(), key=lambda pair: -pair[1])),
        skipped=sum(shard.call("HLEN", keys.part(crawl_id, "skips")) for shard, _ in pieces),
        stats=Stats(**{each.name: counters.get(each.name, 0) for each in dataclasses.fields(Stats)}),
        bloom=_bloom(pieces, crawl_id) if record["terms"].get("bloom") else None,
        checkpoint_at=timestamp(counters[CHECKPOINT_AT]) if CHECKPOINT_AT in counters else None,
        warnings=[*held, *warnings_of(totals), *recorded_warnings(redis, crawl_id, record)],
    )
