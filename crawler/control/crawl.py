"""The handle on a crawl."""

import logging
import math
import os
from collections.abc import Iterator
from typing import get_args

from ...settings.errors import BadInput, Error, Timeout, near_miss
from ...settings.spec import FailureReason
from ..cluster.relay import settle
from ..common.log import log
from ..frontier import failures, inbox, keys, memory
from ..frontier.client import RedisClient
from ..frontier.entries import Entry
from ..frontier.explanation import Explanation
from ..frontier.failures import Failure
from ..frontier.found import Found
from ..frontier.options import StoredOptions
from ..frontier.seen import SeenKeys
from ..frontier.spread import pieces_of, whole_record
from ..reports.domains import DomainStatus, read_domains
from ..reports.explain import Explainer
from ..reports.failures import read_failures
from ..reports.status import Status, has_ended, read_status
from ..reports.telemetry import Hub, Observer, wait_for_stop
from ..request import Request
from ..urls.resolve import split
from . import exporter
from .deletions import delete_crawl
from .items import Items


class Crawl:
    """The handle by which a program follows and steers a crawl. A client makes it, and any thread may use it."""

    def __init__(self, redis: RedisClient, crawl_id: str, name: str) -> None:
        self._redis = redis
        self.id = crawl_id
        self.name = name

    def __repr__(self) -> str:
        return f"<Crawl {self.name} {self.id}>"

    def status(self) -> Status:
        return read_status(self._redis, self.id)

    def telemetry(self) -> Iterator[Status]:
        """Yields a status every half second, until and including that of the stopped crawl."""
        return (snapshot.status for snapshot in Hub(self._redis, self.id).snapshots())

    def watch(self, *observers: Observer) -> Status:
        """Calls each observer with a snapshot every half second, and returns the status of the stopped crawl."""
        return Hub(self._redis, self.id).run(*observers).status

    def wait(self, timeout: float | None = None) -> Status:
        """Returns the final status once the crawl has stopped, or raises Timeout."""
        if not wait_for_stop(self._redis, self.id, timeout):
            raise Timeout(f"{self.name} has not stopped after {timeout:g} s")
        return self.status()

    def items(self, after: int = 0, follow: bool = True) -> Items:
        """Iterates over the items `after` a cursor, to the end of the crawl or, without `follow`, of its log."""
        return Items(self._redis, self.id, after, follow)

    def export(self, target: str | os.PathLike[str], follow: bool = False) -> int:
        """Writes all items to a file or a database, and returns how many. With `follow`, until the crawl stops.

        A file that is there is kept, and 0 is returned, if the crawl has fewer than `min_items` items. Without that
        option it is kept if the crawl has no item, unless it has ended in order.
        """
        checked = exporter.check_export(self._redis, self.id, os.fspath(target))
        exported = exporter.export(self._redis, self.id, checked, follow)
        if exported.kept:
            log("output-kept", logging.WARNING, crawl=self.name, output=checked, reason="too few items to replace it")
        return exported.items

    def domains(self) -> list[DomainStatus]:
        """Returns each domain's counters, the busiest first."""
        return sorted(read_domains(self._redis, self.id), key=lambda each: (-each.requests, each.domain))

    def failures(self, skipped: bool = False) -> list[Failure]:
        """Returns the URLs that failed and, with `skipped`, those that were left alone on purpose, in order of URL."""
        return sorted(read_failures(self._redis, self.id, skipped), key=lambda each: each.url)

    def explain(self, url: str) -> Explanation:
        return Explainer(self._redis, self.id, url).explain()

    def add(self, *seeds: str | Request) -> None:
        """Gives more seeds to a crawl that has not stopped."""
        add_seeds(self._redis, self, inbox.chunks(seeds, trusted=False))

    def pause(self) -> None:
        """Starts no more requests. What is in progress is still stored."""
        self._steer("pause")

    def resume(self) -> None:
        """Lets a paused or stopped crawl go on, if it has anything to go on with."""
        self._steer("resume")

    def stop(self) -> None:
        """Begins to stop the crawl, and returns at once. The frontier is kept for `resume`."""
        self._steer("stop")

    def _steer(self, script: str) -> None:
        self._redis.run(script, crawl=self.id)
        settle(self._redis, self.id)

    def delete(self, keep_checkpoints: bool = False) -> None:
        """Removes the crawl in any state. If it is its name's latest, what `changed_only` remembers goes too.

        Beat removes its checkpoints at its next tick, unless they are to be kept for `restore`.
        """
        delete_crawl(self._redis, self.id, self.name, keep_checkpoints)

    def retry(self, reason: str | None = None) -> int:
        """Queues the failed requests again, all or those of one reason, and reopens the crawl. Returns how many."""
        if reason is not None and reason not in (*get_args(FailureReason), *self.status().failed):
            raise BadInput(f"no URL can fail as {reason!r}{near_miss(reason, get_args(FailureReason))}")
        spec = StoredOptions.read(self._redis, self.id).spec()
        record = whole_record(pieces := pieces_of(self._redis, self.id))
        for budget in ("pages", "requests"):
            if record["state"] == "stopped" and record[budget] >= (getattr(spec, f"max_{budget}") or math.inf):
                raise Error(f"{self.name} has used up its max-{budget}, so it can retry nothing; start a new crawl")
        found = Found(SeenKeys(spec), spec.max_depth is not None)
        for _, listing in (row for shard, _ in pieces for row in shard.scan(keys.part(self.id, "failures"))):
            failure, raw = failures.read(listing)
            if raw and reason in (None, failure.reason):
                entry = Entry.from_bytes(raw)
                entry.attempts, entry.probes, entry.chain = 0, 0, entry.chain[:1]
                found.revive(entry, *split(entry.request.url))
        return sum(self._redis.run("revive", crawl=self.id, found=part) for part in found.finish())


def add_seeds(redis: RedisClient, crawl: Crawl, chunks: list[bytes], reopen: bool = False) -> None:
    memory.check_room(redis, sum(map(len, chunks)))
    for start in range(0, len(chunks), 20):
        if not redis.run("add", crawl=crawl.id, chunks=chunks[start : start + 20], reopen=reopen):
            way = "start a new crawl" if has_ended(redis.crawl_record(crawl.id)) else "resume it first"
            raise Error(f"{crawl.name} has stopped, so it takes no more seeds; {way}")
