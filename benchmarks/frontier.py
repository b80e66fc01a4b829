"""What a large crawl costs Redis. The frontier is filled through the scripts that workers use, with no fetching."""

import itertools
from collections.abc import Iterator
from typing import Any

import redis

from benchmarks.bench import Bench, Row, Setup, new_bench
from celeriac.crawler.checkpoints.folder import Checkpoints
from celeriac.crawler.control.starting import start
from celeriac.crawler.frontier.batches import Batch, FetchBatch
from celeriac.crawler.frontier.client import RedisClient
from celeriac.crawler.frontier.entries import Entry
from celeriac.crawler.frontier.found import PART_SIZE, Found, Part
from celeriac.crawler.frontier.leases import Report, Ticket
from celeriac.crawler.frontier.options import StoredOptions
from celeriac.crawler.frontier.payloads import Parsed
from celeriac.crawler.frontier.seen import SeenKeys
from celeriac.crawler.request import Request

_LEASES = 3000


class _Frontier:
    """A new crawl in a new Redis, held as the worker that opens it would."""

    def __init__(self, bench: Bench, **options: Any) -> None:
        url, self.server = bench.redis()
        self.store = RedisClient(url)
        stored = StoredOptions({"persistent": True, "ignore_robots": True, "delay": 0, **options})
        self.crawl = start(self.store, "large", stored, [], "error")[0]
        self.keys = SeenKeys(stored.spec())
        self.batch = Batch.take(self.store, self.store.crawl_record(self.crawl.id)["job"], "open")
        self.batch.admit(Part())
        self._empty = self.server.info("memory")["used_memory"]

    def size(self) -> int:
        return self.server.info("memory")["used_memory"] - self._empty

    def see(self, count: int) -> None:
        keys = (self.keys.key(self.keys.fingerprint(f"https://example.org/{n}")) for n in range(count))
        while part := list(itertools.islice(keys, PART_SIZE)):
            self.batch.admit(Part(refused=part))

    def queue(self, urls: int, domains: int) -> None:
        """Each URL has about 70 characters, and a parent on its own site."""
        found = Found(self.keys, levelled=False)
        for domain in range(domains):
            origin = f"https://www.site-{domain}.example"
            paths = [f"/articles/2026/how-to-grow-roots-{n}.html" for n in range(urls // domains)]
            found.add(Entry(Request(""), 2, f"{origin}/articles/2026/"), origin, paths)
            for part in (
                found.take_parts() if urls // domains > 100 or domain % 500 == 0 or domain == domains - 1 else ()
            ):
                self.batch.admit(part)
        self.batch.commit(Parsed(), [])

    def lease_cost(self) -> float:
        """Microseconds of Redis's time."""
        batch = FetchBatch(self.store, Ticket(self.crawl.id, "", "0"), pinned=False)
        lease = batch.lease(Report())
        self.server.config_resetstat()
        for _ in range(_LEASES):
            lease = batch.lease(Report(serial=lease.serial, health="up"))
        return self.server.info("commandstats")["cmdstat_evalsha"]["usec_per_call"]


def seen(setup: Setup) -> Iterator[Row]:
    count, sizes = setup.scaled(5_000_000), []
    for options in ({}, {"dedup": "bloom", "expected_urls": count}):
        with new_bench() as bench:
            (frontier := _Frontier(bench, **options)).see(count)
            sizes.append(frontier.size() / count)
    yield Row(f"{count:,} URLs seen", "{:.1f} bytes each when exact, {:.2f} with Bloom at 1%".format(*sizes))


def _slowest(server: redis.Redis) -> float:
    return max((entry["duration"] for entry in server.slowlog_get(10_000)), default=0) / 1000


def _watch(server: redis.Redis) -> None:
    server.config_set("slowlog-log-slower-than", 500, "slowlog-max-len", 10_000)
    server.slowlog_reset()


def queued(setup: Setup) -> Iterator[Row]:
    urls, domains = setup.scaled(1_000_000), setup.scaled(100_000)
    with new_bench() as narrow_bench, new_bench() as bench, new_bench() as empty_bench:
        narrow, wide = _Frontier(narrow_bench), _Frontier(bench)
        narrow.queue(urls, 100)
        wide.queue(urls, domains)
        each, extra = narrow.size() / urls, (wide.size() - narrow.size()) / (domains - 100)
        few, many = setup.medians(lambda: (narrow.lease_cost(), wide.lease_cost()))
        yield Row(
            f"{urls:,} URLs queued over {domains:,} domains",
            f"{each:.0f} bytes each, plus {extra:.0f} a domain; a lease takes {many:.0f} µs, "
            f"{many / few:.2f} times what it does with 100 domains",
        )
        url, empty = empty_bench.redis()
        checkpoints = Checkpoints(str(bench.folder / "checkpoints"))

        def measure() -> tuple[float, float]:
            empty.flushall()
            _watch(wide.server)
            _watch(empty)
            checkpoints.save(wide.store, wide.crawl)
            restored = checkpoints.restore(RedisClient(url), "large", previous=False)
            assert restored.status().queued == urls
            return _slowest(wide.server), _slowest(empty)

        slowest = "the slowest command takes {:.0f} ms in the checkpoint, and {:.0f} ms in the restore"
        yield Row("a checkpoint and a restore of that crawl", slowest.format(*setup.medians(measure)))
