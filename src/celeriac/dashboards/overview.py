"""All crawls added up, for the whole fleet and for each tenant."""

from collections import defaultdict
from dataclasses import dataclass

from ..crawler.frontier.crawl_record import CrawlRecord
from ..crawler.reports.telemetry import Snapshot


@dataclass
class Sums:
    """The last three are of the live crawls. `rate` is in pages a second."""

    crawls: int = 0
    live: int = 0
    rate: float = 0
    queued: int = 0
    in_flight: int = 0


@dataclass(frozen=True)
class Overview:
    total: Sums
    tenants: dict[str, Sums]
    """Crawls with no tenant are under the empty name."""
    rates: dict[str, float]
    """Those of the live crawls that were added up, by id."""
    is_partial: bool
    """Whether there are too many live crawls to add up all of their rates and queues."""


def overview_of(records: list[CrawlRecord], live: list[Snapshot], is_partial: bool) -> Overview:
    total, tenants = Sums(), defaultdict[str, Sums](Sums)
    for record in records:
        for sums in (total, tenants[record["terms"].get("tenant") or ""]):
            sums.crawls += 1
            sums.live += record["state"] != "stopped"
    for snapshot in live:
        status = snapshot.status
        for sums in (total, tenants[status.tenant or ""]) if status.state != "stopped" else ():
            sums.rate += snapshot.rate
            sums.queued += status.queued
            sums.in_flight += status.in_flight
    return Overview(total, dict(tenants), {each.status.id: each.rate for each in live}, is_partial)
