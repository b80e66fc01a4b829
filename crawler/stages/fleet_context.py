"""A crawl's context in a worker, where its state is shared with the rest of the fleet through Redis."""

import copy

from ..common.zstd import zstd
from ..control.crawl import Crawl
from ..features.registry import features_of
from ..frontier.client import RedisClient
from ..frontier.grants import Grants
from ..frontier.jars import Jars
from ..frontier.known import KnownLinks
from ..frontier.options import StoredOptions
from ..frontier.robots import stored_robots
from ..frontier.state import SharedState
from ..frontier.tables import Tables, Writes
from ..sinks.protocol import Sink
from ..sinks.registry import is_file, open_database
from ..spider import Spider
from ..spiders.first_time import FirstTime
from .context import CrawlContext

_SEEDS = "seeds"
"""A table of the seeds that the crawl was opened with, in numbered parts."""
_SEEDS_IN_A_PART = 10_000


class FleetContext(CrawlContext):
    """It is built for one `revision` of the crawl's options. A `previous` context hands on its spider.

    A new one is for the home shard, and `on` gives it for another.
    """

    def __init__(
        self, redis: RedisClient, crawl: Crawl, revision: int, kind: type[Spider], previous: "FleetContext | None"
    ) -> None:
        self.redis = redis
        self.id, self.name, self.revision = crawl.id, crawl.name, revision
        self.options = StoredOptions.read(redis, crawl.id)
        self._grants = Grants(redis, crawl.id)
        super().__init__(self.options.spec(), self._grants.get, stored_robots(redis, crawl.id))
        self._by_shard: dict[int, FleetContext] = {}
        self._bind(redis)
        self._generation = (0, 0)
        self._sinks: dict[str, Sink] = {}
        self._lacks_seeds = kind is not Spider
        spider = previous.spider if previous and previous.spec.arg == self.spec.arg else kind
        self.set_spider(spider, state=SharedState(redis, crawl.id), crawl=crawl, _claim=FirstTime(redis, crawl.id))

    def _bind(self, shard: RedisClient) -> None:
        self.redis, self._tables = shard, Tables(shard, self.id, self.name)
        self.jars = Jars(shard, self.id, self.starting_cookies)
        self.features = features_of(self, self._tables)
        self._by_shard[shard.number] = self

    def on(self, shard: RedisClient) -> "FleetContext":
        """Returns the context with that shard's tables and cookies. The spider and all that is open are shared."""
        if shard.number not in self._by_shard:
            copy.copy(self._by_shard[0])._bind(shard)
        return self._by_shard[shard.number]

    def wait_at_other_gate(self, domain: str, delay: int) -> int:
        if (shard := self.redis.shard_of(domain)) is self.redis:
            return 0
        is_allowed, wait = shard.run("allow", domain=domain, party=f"limiter {delay}", delay=delay, waits=False)
        return 0 if is_allowed else max(int(wait), 1)

    def pass_gate_again(self, domain: str, **args: int | None) -> tuple[int, int]:
        start, wait = self.redis.shard_of(domain).run("pass_again", crawl=self.id, domain=domain, **args)
        return start, wait

    def catch_up(self, grants: int, epoch: int | None = None) -> None:
        """Drops what is cached if the crawl has more grants, or if a restore or a restart may have undone writes."""
        home = self._by_shard[0]
        generation = (max(home._generation[0], epoch or 0), self.redis.connections_lost)
        if generation != home._generation:
            home._generation, known = generation, KnownLinks()
            for each in list(self._by_shard.values()):
                each.known, each.jars = known, Jars(each.redis, self.id, self.starting_cookies)
            self._grants.forget()
        self._grants.catch_up(grants)

    def save_seeds(self, seeds: list[str]) -> None:
        """Gives the spider the seeds that the crawl opens with, and keeps them for its instances in other processes."""
        self.spider.seeds, self._lacks_seeds = seeds, False
        for start in range(0, len(seeds), _SEEDS_IN_A_PART) if self.spec.spider else ():
            part = zstd.compress("\n".join(seeds[start : start + _SEEDS_IN_A_PART]).encode(), 1)
            (writes := Writes()).set(_SEEDS, start.to_bytes(8), part)
            self._tables.write_now(writes)

    def load_seeds(self) -> None:
        """Gives the spider the seeds of its opened crawl, unless it has them."""
        if self._lacks_seeds:
            if parts := sorted(dict(self._tables.items(_SEEDS)).items()):
                self.spider.seeds = [seed for _, part in parts for seed in zstd.decompress(part).decode().split("\n")]
            self._lacks_seeds = False

    def sinks(self) -> list[Sink]:
        """Returns the crawl's databases. Its files are written by the command that follows it."""
        with self._lock:
            for target in self.spec.output:
                if target not in self._sinks and not is_file(target):
                    self._sinks[target] = open_database(target, self.spec.table, self.spec.key)
            return list(self._sinks.values())

    def close(self) -> None:
        super().close()
        for sink in self._sinks.values():
            sink.close()
