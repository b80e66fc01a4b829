"""A crawl's counters for each domain."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ..common.clock import timestamp
from ..frontier import keys
from ..frontier.client import RedisClient
from ..frontier.packing import unpack
from .waiting import domain_waits_on, fleet_wait, gates_of, has_open_circuit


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


def read_domains(redis: RedisClient, crawl_id: str) -> Iterator[DomainStatus]:
    """In no order, and read in parts."""
    record, now = redis.crawl_record(crawl_id), redis.now()
    is_running = record["state"] == "running"
    fleet = redis.record(keys.FLEET) or {}
    shared_cause = fleet_wait(record, fleet)
    rows = redis.scan(keys.part(crawl_id, "domains"))
    while part := {name.decode(): unpack(packed) for name, packed in itertools.islice(rows, 500)}:
        for (name, domain), gate in zip(part.items(), gates_of(redis, crawl_id, list(part)), strict=True):
            requests, waits = domain.get("requests", 0), is_running and domain["queued"]
            yield DomainStatus(
                domain=name,
                requests=requests,
                responses=domain.get("responses", 0),
                errors=domain.get("errors", 0),
                latency=round(domain["latency_us"] / requests / 1e6, 4) if requests else None,
                last_fetch=timestamp(domain["last_fetch"]) if "last_fetch" in domain else None,
                queued=domain["queued"],
                circuit="open" if has_open_circuit(gate, record) else "closed",
                waiting_on=(shared_cause or domain_waits_on(name, gate, record, fleet, now)) if waits else None,
            )
