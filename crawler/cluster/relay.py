"""A relay is one round over a crawl's shards. It is all that passes between them.

It reads each shard's report, delivers the parcels that wait, lets the home shard decide what the crawl does next, and
brings the others those orders. Each step is safe to repeat, to leave half done, and to run beside another relay.

The crawl is done when every shard is idle and has taken all that was posted to it. One reading is enough for that: an
idle shard gets work only from a parcel, which its sender would have had to post after being read as idle.
"""

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from ...settings.errors import NotFound, Unavailable
from ..frontier.client import RedisClient
from ..frontier.packing import pack, read_reply
from .budgets import allowances
from .parcels import deliveries, drop_repeated_items, is_later, read_parcels, waiting_for
from .records import NO_PARCEL, Allowance, Others, Parcel, ShardReport

_SHORT_GAP, _LONG_GAP = 25, 400
_PLENTY = 1000
"""The milliseconds between relays. With this many open URLs, parcels are left to gather, which is cheaper."""
_STEERING_ROUNDS = 4

_Result = TypeVar("_Result")


def relay(redis: RedisClient, crawl_id: str, force: bool = False) -> bool:
    """Makes one round, unless another is under way or has just ended. Returns whether the next is wanted at once."""
    reply = redis.home.run("begin_relay", crawl=crawl_id, shards=len(redis.shards), force=force)
    if reply is None:
        delete_from_other_shards(redis, crawl_id)
    if not reply:
        return False
    with suppress(NotFound), ThreadPoolExecutor(len(redis.shards), "celeriac-relay") as threads:
        return _Round(redis.home, crawl_id, read_reply(reply, ShardReport), threads).run()
    return False


def settle(redis: RedisClient, crawl_id: str) -> None:
    """Brings a change that was made on the home shard to the others now, whether or not any worker is running."""
    for _ in range(_STEERING_ROUNDS if len(redis.shards) > 1 else 0):
        if not relay(redis, crawl_id, force=True):
            break


def delete_from_other_shards(redis: RedisClient, crawl_id: str) -> None:
    for shard in redis.shards[1:]:
        with suppress(NotFound):
            shard.run("delete", crawl=crawl_id)


class _Round:
    def __init__(self, home: RedisClient, crawl_id: str, seen: ShardReport, threads: ThreadPoolExecutor) -> None:
        self._home = home
        self._id = crawl_id
        self._threads = threads
        self._reports = {0: seen}
        self._peers = set(seen.peers)
        self._parcels: dict[int, list[Parcel]] = defaultdict(list)
        self._is_whole = True
        """Whether every shard has answered."""
        self._is_behind = False
        """Whether more parcels wait than this round delivers."""

    def _on_each(self, shards: Iterable[int], work: Callable[[RedisClient], _Result]) -> dict[int, _Result]:
        """Works on the shards side by side. One that is out of reach is left out, so that it holds up no other."""
        futures = {number: self._threads.submit(work, self._home.shards[number]) for number in shards}
        results = {}
        for number, future in futures.items():
            try:
                results[number] = future.result()
            except Unavailable:
                self._is_whole = False
        return results

    def run(self) -> bool:
        self._read_reports()
        waiting = {source: after for source in self._reports if (after := waiting_for(source, self._reports))}
        self._read_parcels(waiting)
        drop_repeated_items(self._home, self._id, self._parcels[0])
        self._is_behind |= not self._deliver(self._home, deliveries(self._parcels[0]))
        others = self._sum_up(has_parcels=bool(waiting))
        again = self._give_orders(others) or bool(waiting) or not self._is_whole
        is_rich = others.open + self._reports[0].open >= _PLENTY and not self._is_behind
        self._home.run("end_relay", crawl=self._id, gap=_LONG_GAP if is_rich else _SHORT_GAP, again=again)
        return again

    def _read_reports(self) -> None:
        """Reads the report of every shard that the crawl has reached, or that a parcel is addressed to."""
        asked = {0}
        while True:
            addressed = {n for each in self._reports.values() for n, last in enumerate(each.sent) if last != NO_PARCEL}
            self._peers |= addressed - {0}
            if not (new := self._peers - asked):
                return
            asked |= new
            for number, reply in self._on_each(new, lambda shard: shard.run("report", crawl=self._id)).items():
                self._reports[number] = read_reply(reply, ShardReport) if reply else ShardReport()

    def _read_parcels(self, waiting: dict[int, dict[int, str]]) -> None:
        def read(source: RedisClient) -> dict[int, list[Parcel]]:
            return read_parcels(source, self._id, waiting[source.number], self._reports[source.number].largest)

        for source, by_shard in self._on_each(waiting, read).items():
            for shard, after in waiting[source].items():
                last = self._reports[source].sent[shard]
                # If they have expired, an empty one stands in for them, or the crawl would wait for ever.
                parcels = by_shard.get(shard) or [Parcel(source, last, after)]
                self._parcels[shard] += parcels
                self._is_behind |= is_later(last, parcels[-1].id)

    def _deliver(self, shard: RedisClient, rest: Iterable[list[Parcel]]) -> bool:
        return all(shard.run("receive", crawl=self._id, parcels=some) for some in rest)

    def _sum_up(self, has_parcels: bool) -> Others:
        run, others = self._reports[0].run, [report for number, report in self._reports.items() if number]
        is_sure = self._is_whole and not has_parcels
        return Others(
            pages=sum(each.pages for each in others),
            requests=sum(each.requests for each in others),
            open=sum(each.open for each in others) + any(p.found for some in self._parcels.values() for p in some),
            fetching=sum(each.fetching for each in others),
            is_idle=is_sure and not any(each.open or each.batches for each in others),
            have_stopped=is_sure and all(each.state == "stopped" and each.run == run for each in others),
            error=next((each.error for each in others if each.error and each.run == run), None),
        )

    def _delivered_from(self, source: int) -> list[str]:
        reports = (self._reports.get(number, ShardReport()) for number in range(len(self._home.shards)))
        return [report.last_from(source) for report in reports]

    def _give_orders(self, others: Others) -> bool:
        """Has the home shard decide, and tells the others. Returns whether that was news to any."""
        seen, reports = self._reports[0], self._reports
        # Otherwise some shard may yet get an allowance that its report does not show.
        is_in_step = self._is_whole and all(reports[number].version == seen.version for number in seen.peers)
        allowed = allowances(dict(sorted(reports.items())), is_in_step, turn=int(time.time()))
        decision = self._home.run(
            "decide",
            crawl=self._id,
            seen={"version": seen.version, "posted": seen.posted, "run": seen.run},
            others=others,
            peers=sorted(self._peers),
            allowed=allowed.get(0),
            delivered=self._delivered_from(0),
            holds_back=self._is_behind or None,
            with_options=any(report.revision != seen.revision for report in reports.values()),
        )
        if not decision:
            return True
        version, orders, *options = decision

        def instruct(shard: RedisClient) -> bool:
            return self._instruct(shard, version, orders, next(iter(options), None), allowed.get(shard.number))

        return any(self._on_each(reports.keys() - {0}, instruct).values()) or allowed.get(0) != seen.allowed

    def _instruct(
        self, shard: RedisClient, version: int, orders: bytes, options: bytes | None, allowed: Allowance | None
    ) -> bool:
        """Brings a shard its orders and its parcels. Returns whether the orders differ from its last."""
        report, busy = self._reports[shard.number], sum(each.open for each in self._reports.values())
        gap = _LONG_GAP if busy >= _PLENTY else _SHORT_GAP
        plain = {"allowed": allowed, "busy_elsewhere": busy > report.open or None, "gap": gap}
        digest = hashlib.blake2b(pack([orders, plain]), digest_size=8).hexdigest()
        is_news = digest != report.orders or options is not None
        rest = deliveries(self._parcels[shard.number])
        first = next(rest, [])
        if is_news or first or allowed:
            given = {"version": version, "orders": orders, "digest": digest, "options": options, **plain}
            delivered = self._delivered_from(shard.number)
            if shard.run("obey", crawl=self._id, shard=shard.number, delivered=delivered, parcels=first, **given):
                self._deliver(shard, rest)
        return is_news
