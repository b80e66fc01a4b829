"""A crawl as a task of an application's own Celery app.

The task hands the crawl to the fleet, and then retries itself until that has stopped. So it needs nothing of the
broker but a countdown, and holds no slot while it waits.
"""

import dataclasses
import logging
from contextlib import closing
from typing import TYPE_CHECKING, Any

from celery import Celery, signals
from celery.utils.saferepr import saferepr

from .settings.errors import Error, NotFound, Timeout, Unavailable
from .settings.secrets import redact

if TYPE_CHECKING:
    from .crawler.control.crawl import Crawl
    from .crawler.frontier.client import RedisClient

NAME = "celeriac.crawl"
LONGEST_WAIT = 15
_STARTED = "_crawl"
"""Once the crawl has started, its id is the task's only argument, under this keyword."""
_SECRET = ("actions", "arg", "args", "cookies", "domains", "header", "login", "proxy", "webhook", "webhook_secret")
"""The options that may hold a secret other than a URL's password."""


def crawl_task(app: Celery, url: str | None = None) -> Any:
    """Registers on `app`, and returns, the task `celeriac.crawl(seeds, **options)`, whose result is the final status.

    The options are those of `client.crawl`, and `url` is the fleet's Redis, as for `connect`. Revoking the task stops
    its crawl.
    """

    class CrawlTask(app.Task):  # type: ignore[misc]
        def apply_async(self, args: Any = None, kwargs: Any = None, *more: Any, **options: Any) -> Any:
            # Celery shows these two in its log and in Flower.
            hidden = {name: "***" if name in _SECRET else value for name, value in (kwargs or {}).items()}
            shown = {"argsrepr": _shown(args or ()), "kwargsrepr": _shown(hidden)}
            return super().apply_async(args, kwargs, *more, **shown | options)

    signals.task_revoked.connect(_stop_if_revoked)
    # If a worker dies, the message comes again. That starts no second crawl.
    never_lost = {"acks_late": True, "reject_on_worker_lost": True, "max_retries": None}
    return app.task(_crawl, name=NAME, base=CrawlTask, bind=True, shared=False, fleet_url=url, **never_lost)


def _shown(arguments: Any) -> str:
    return redact(saferepr(arguments, maxlen=1024))


def _connect(task: Any) -> "closing[RedisClient]":
    # Late, like the other imports: every process of the application registers the task, and few of them run it.
    from .crawler.frontier.client import RedisClient
    from .settings.fleet import FleetSettings

    return closing(RedisClient(FleetSettings.from_environment(redis_url=task.fleet_url).redis))


def _handle(redis: "RedisClient", crawl_id: str) -> "Crawl":
    from .crawler.control.crawl import Crawl

    return Crawl(redis, crawl_id, redis.crawl_record(crawl_id)["name"])


def _start(redis: "RedisClient", task_id: str | None, seeds: Any, options: dict[str, Any]) -> str | None:
    from .crawler.control.once import start_once
    from .submission import Submission

    submission = Submission(seeds, options)
    if task_id is None:
        return submission.place(redis).crawl.id
    return start_once(redis, task_id, submission.name, lambda new_id: submission.place(redis, new_id=new_id).crawl)


def _crawl(task: Any, seeds: Any = (), **options: Any) -> dict[str, Any]:
    """Crawls on the fleet, and returns the final status."""
    request, crawl_id = task.request, options.pop(_STARTED, None)
    with _connect(task) as redis:
        if request.called_directly or request.is_eager:  # there is no worker to retry it
            return dataclasses.asdict(_handle(redis, str(_start(redis, None, seeds, options))).wait())
        why: Error = Timeout("another delivery of this task is starting its crawl")
        try:
            if crawl_id := crawl_id or _start(redis, request.id, seeds, options):
                status = _handle(redis, crawl_id).status()
                if status.state == "stopped":
                    return dataclasses.asdict(status)
                waiting = f", waiting on {status.waiting_on}" * bool(status.waiting_on)
                why = Timeout(f"{status.name} is {status.state}{waiting}; to end it: celeriac stop {status.id}")
        except Unavailable as error:
            why = error
    # `expires` is about when a crawl may still start. Left in place, it would end the wait for a long one.
    started = {"args": (), "kwargs": {_STARTED: crawl_id}, "expires": None} if crawl_id else {}
    raise task.retry(exc=why, countdown=min(LONGEST_WAIT, 1 + request.retries // 4), **started)


def _stop_if_revoked(sender: Any, request: Any, expired: bool = False, **_: Any) -> None:
    if sender.name != NAME or expired:
        return
    from .crawler.common.log import log
    from .crawler.control.once import started_by

    crawl_id = (request.kwargs or {}).get(_STARTED)
    try:
        with _connect(sender) as redis:
            if crawl_id := crawl_id or started_by(redis, request.id):
                _handle(redis, crawl_id).stop()
    except NotFound:
        pass
    except Error as error:
        log("revoke-failed", logging.ERROR, task=request.id, error=f"{error}; run: celeriac stop {crawl_id or 'NAME'}")
