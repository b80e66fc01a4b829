"""A crawl's counters for each domain."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ..common.clock import timestamp
from ..frontier import keys
from ..frontier.client import RedisClient
from ..frontier.crawl_record import CrawlRecord
from ..frontier.packing import unpack
from ..frontier.spread import pieces_of
from .waiting import domain_waits_on, fleet_wait, gates_of, has_open_circuit, pace_of


class _Limits(NamedTuple):
    delay: float
    concurrency: int


@dataclass(frozen=True)
class DomainStatus:
    domain: str
    requests: int
    responses: int
    errors: int
    """Requests with no response, or with a status of 400 or more."""
    latency: float | None
    """The mean, in seconds."""
    last_fetch: str | None
    queued: int
    circuit: Literal["closed", "open"]
    waiting_on: str | None
    delay: float = 0
    concurrency: int = 0
    """The seconds between starts, and the most requests in flight, as they are in force."""


def _in_force(domain: dict[str, Any], own: dict[str, int], gate: dict[str, Any], record: CrawlRecord) -> _Limits:
    """Returns the strictest of the crawl's options, robots.txt, the adapted pace, and the crawls with a request out."""
    terms = record["terms"]
    delay = own.get("delay", max(terms["delay"], terms["outside_delay"] if domain.get("outside") else 0))
    others = [pace_of(gate, record), *(party for party in dict(gate.get("parties", ())).values() if party["flight"])]
    delay = max(delay, domain.get("crawl_delay", 0), *(other.get("delay", 0) for other in others))
    cap = own.get("cap") or terms["cap"]
    return _Limits(delay / 1000, min(cap, *(other.get("cap", cap) for other in others)))


def _given(overrides: bytes | None) -> dict[str, int]:
    return {name: value for name, value in unpack(overrides).items() if value is not None} if overrides else {}


def read_domains(redis: RedisClient, crawl_id: str) -> Iterator[DomainStatus]:
    """Yields each of the crawl's domains, in no order. They are read in parts."""
    pieces, fleet = pieces_of(redis, crawl_id), redis.record(keys.FLEET) or {}
    for shard, record in pieces:
        cause = fleet_wait(pieces[0].record, fleet) or fleet_wait(record, fleet)
        yield from _read_shard(shard, crawl_id, record, fleet, cause)


def _read_shard(
    redis: RedisClient, crawl_id: str, record: CrawlRecord, fleet: dict[str, Any], shared_cause: str | None
) -> Iterator[DomainStatus]:
    is_running, now = record["state"] == "running", redis.now()
    rows = redis.scan(keys.part(crawl_id, "domains"))
    while part := {name.decode(): unpack(packed) for name, packed in itertools.islice(rows, 500)}:
        overrides = redis.call("HMGET", keys.part(crawl_id, "spec"), *(f"terms {name}" for name in part))
        gates = gates_of(redis, crawl_id, list(part))
        for (name, domain), own, gate in zip(part.items(), overrides, gates, strict=True):
            limits = _in_force(domain, _given(own), gate, record)
            requests = domain.get("requests", 0)
            own_cause = None if shared_cause else domain_waits_on(crawl_id, name, domain, gate, record, fleet, now)
            cause = shared_cause if shared_cause and domain["queued"] else own_cause
            yield DomainStatus(
                domain=name,
                requests=requests,
                responses=domain.get("responses", 0),
                errors=domain.get("errors", 0),
                latency=round(domain["latency_us"] / requests / 1e6, 4) if requests else None,
                last_fetch=timestamp(domain["last_fetch"]) if "last_fetch" in domain else None,
                queued=domain["queued"],
                circuit="open" if has_open_circuit(gate, record) else "closed",
                waiting_on=cause if is_running else None,
                delay=limits.delay,
                concurrency=limits.concurrency,
            )
