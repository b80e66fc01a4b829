"""Warnings, by which a crawl says that its result is not to be trusted.

A feature either records one as it happens, with `BatchOutput.warn`, or works it out from the crawl's counters whenever
the crawl is looked at, in `Feature.warnings`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from ..frontier import keys
from ..frontier.client import RedisClient
from ..frontier.crawl_record import CrawlRecord
from ..frontier.packing import from_fields
from ..frontier.tables import shared

MAX_OF_A_KIND = 20
"""A status has this many recorded warnings of one kind at most, and then one more that counts the rest."""
TABLE = shared("warnings-")
"""With a kind after it, the table of that kind's recorded warnings."""


@dataclass(frozen=True)
class CrawlWarning:
    """A sign that a crawl's result may be wrong. `detail` says what was seen and what to do."""

    kind: str
    domain: str | None
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}{f' on {self.domain}' if self.domain else ''}: {self.detail}"


class Totals(NamedTuple):
    """A crawl's counts so far."""

    counters: Mapping[str, int]
    """All that was added to `BatchOutput.stats`."""
    pages: int
    reason: str | None
    """Why it has stopped, if it has, as a status says it: `finished`, `max-pages` and so on."""


def recorded_warnings(redis: RedisClient, crawl_id: str, record: CrawlRecord) -> Iterator[CrawlWarning]:
    for table in sorted(name for name in record.get("tables", ()) if name.startswith(TABLE)):
        key = keys.part(crawl_id, table)
        rows = sorted(redis.call("HSCAN", key, 0, "COUNT", 2 * MAX_OF_A_KIND)[1].items())[:MAX_OF_A_KIND]
        yield from (from_fields(CrawlWarning, orjson.loads(row)) for _, row in rows)
        if (more := redis.call("HLEN", key) - len(rows)) > 0:
            yield CrawlWarning(table.removeprefix(TABLE), None, f"and {more:,} more of this kind")
