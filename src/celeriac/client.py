"""An application's way to a fleet."""

import builtins
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from .crawler.control import catalogue
from .crawler.control.crawl import Crawl
from .crawler.control.deletions import read_deletions
from .crawler.control.schedules import Schedule, list_schedules, remove_schedule
from .crawler.control.starting import IfExists
from .crawler.frontier.client import RedisClient
from .crawler.frontier.limiter import FleetLimiter
from .crawler.frontier.webhooks import wait_for_webhooks
from .crawler.frontier.workers import Fleet, read_fleet
from .crawler.request import Request
from .crawler.spider import Spider
from .crawler.spiders.discovery import SpiderRef, defined_here, registry
from .settings.errors import BadInput, Error, Unavailable
from .settings.fleet import FleetSettings, Launch
from .settings.keywords import Keywords, Seconds
from .settings.spec import DEFAULT_DELAY
from .submission import Submission

if TYPE_CHECKING:
    from celery.canvas import Signature

    from .crawler.fetching.limiter import Limiter


class Client:
    """Made by `connect` or `local`. It is safe to share between threads, and across a fork."""

    def __init__(self, redis: RedisClient, spiders: Mapping[str, type[Spider]] | None = None) -> None:
        self._redis = redis
        self._spiders = spiders

    @overload
    def crawl(
        self,
        seeds: str | Request | Iterable[str | Request] = (),
        *,
        name: str | None = None,
        spider: str | type[Spider] | None = None,
        args: Mapping[str, Any] | None = None,
        if_exists: IfExists = "resume",
        on_finish: "Signature | None" = None,
        **options: Unpack[Keywords],
    ) -> Crawl: ...

    @overload
    def crawl(
        self,
        seeds: str | Request | Iterable[str | Request] = (),
        *,
        name: str,
        schedule: Seconds,
        timezone: str | None = None,
        spider: str | type[Spider] | None = None,
        args: Mapping[str, Any] | None = None,
        on_finish: "Signature | None" = None,
        **options: Unpack[Keywords],
    ) -> Schedule: ...

    def crawl(
        self,
        seeds: str | Request | Iterable[str | Request] = (),
        *,
        name: str | None = None,
        spider: str | type[Spider] | None = None,
        args: Mapping[str, Any] | None = None,
        if_exists: IfExists = "resume",
        on_finish: "Signature | None" = None,
        schedule: Seconds | None = None,
        timezone: str | None = None,
        **options: Unpack[Keywords],
    ) -> Crawl | Schedule:
        """Hands a crawl to the fleet, and returns at once. Without a `name`, each call starts a new one.

        `if_exists` says what to do if the name's latest crawl is unfinished. `on_finish` is sent with the final
        status, as a dict, when the crawl stops. With a `schedule`, a duration or a cron line in `timezone`, the crawl
        is saved for beat to start, and the schedule is returned.
        """
        values = {"spider": spider, "args": args, "schedule": schedule, "timezone": timezone, **options}
        submission = Submission(seeds, {"name": name, "if_exists": if_exists, "on_finish": on_finish, **values})
        if not submission.is_scheduled:
            return submission.place(self._redis, self._spiders).crawl
        if self._spiders is not None:
            raise BadInput("schedule needs a shared fleet, which celeriac.connect() reaches")
        return submission.save(self._redis)

    def schedules(self) -> builtins.list[Schedule]:
        """Every schedule, in order of name."""
        return list_schedules(self._redis)

    def unschedule(self, name: str) -> None:
        """Removes a schedule, or raises NotFound. A crawl that it has started goes on."""
        remove_schedule(self._redis, name)

    def get(self, name_or_id: str) -> Crawl:
        """The crawl of that id, or the latest of that name. Raises NotFound."""
        return catalogue.find(self._redis, name_or_id)

    def list(
        self, *, tenant: str | None = None, limit: int | None = None, after: str | None = None
    ) -> builtins.list[Crawl]:
        """Every crawl that has not expired, the newest first, or only a `tenant`'s.

        For a page of them give a `limit`, and as `after` the id of the last crawl of the page before.
        """
        return catalogue.list_crawls(self._redis, tenant, limit, after)

    def fleet(self) -> Fleet:
        """The live workers, and the autoscaler's last decisions."""
        return read_fleet(self._redis)

    def restore(self, name: str, checkpoints: str | os.PathLike[str], previous: bool = False) -> Crawl:
        """Rebuilds a crawl from its last checkpoint, or the one before that, and lets it run."""
        from .crawler.checkpoints.folder import Checkpoints

        return Checkpoints(os.fspath(checkpoints)).restore(self._redis, name, previous)

    def limiter(self, delay: float = DEFAULT_DELAY, wait: bool = False) -> "Limiter":
        """The fleet's own gate, for a `LimitedAdapter`. With `wait`, a request waits its turn instead of raising."""
        return FleetLimiter(self._redis, delay, wait)

    def close(self) -> None:
        """Closes the connections to Redis. Crawls go on."""
        self._redis.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def connect(url: str | None = None) -> Client:
    """A client of the fleet at a Redis URL: by default that of Django's settings, or CELERIAC_REDIS_URL."""
    return Client(RedisClient(FleetSettings.from_environment(redis_url=url).redis))


@contextmanager
def local(
    data_dir: str | os.PathLike[str] | None = None,
    *,
    spiders: SpiderRef | Sequence[SpiderRef] = (),
    concurrency: int | None = None,
) -> Iterator[Client]:
    """Runs a private fleet for the length of a `with` block, and pauses the crawls that are unfinished at its end.

    Its data is kept in `data_dir`, or else thrown away. Its workers know the spiders that this program has defined
    so far, and those of `spiders`: classes, files or modules.
    """
    from .private.fleet import private_fleet

    launch = Launch.check({"concurrency": concurrency})
    refs = [spiders] if isinstance(spiders, str | os.PathLike | type) else spiders
    known = defined_here() | registry([*FleetSettings.from_environment().spiders, *refs])
    with ExitStack() as stack:
        folder = data_dir or stack.enter_context(tempfile.TemporaryDirectory(prefix="celeriac-"))
        fleet = stack.enter_context(private_fleet(Path(folder), launch, known))
        try:
            yield Client(fleet.redis, known)
        finally:
            # A crawl that is used after the block must fail at once, not wait for this Redis to come back.
            fleet.redis.patience = 0
            with suppress(Unavailable):
                fleet.drain()
                wait_for_webhooks(fleet.redis)
                # This fleet's beat has no checkpoint folder, but an earlier one on the same data may have had.
                for deletion in read_deletions(fleet.redis):
                    from .crawler.checkpoints.folder import remove_deleted_now

                    with suppress(Error):
                        remove_deleted_now(fleet.redis, deletion)
