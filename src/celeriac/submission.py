"""A crawl as a program asks for it, checked before anything is sent to Redis."""

import logging
import secrets
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from .crawler.common.log import log
from .crawler.control import starting
from .crawler.control.schedules import Schedule, save_schedule
from .crawler.control.starting import IfExists
from .crawler.frontier import inbox
from .crawler.frontier.client import RedisClient
from .crawler.frontier.options import StoredOptions
from .crawler.request import Request
from .crawler.sinks.registry import is_file
from .crawler.spider import Spider, check_callback, spec_keys
from .crawler.spiders.discovery import is_reference, name_of
from .crawler.urls.seed import parse_seed
from .settings.errors import BadInput, near_miss
from .settings.timing import Timing


class Submission:
    """Checks the seeds and the keywords of `client.crawl`.

    One that `is_scheduled` is for `save`, and any other for `place`.
    """

    def __init__(
        self, seeds: str | Request | Iterable[str | Request], keywords: Mapping[str, Any], exposed: Iterable[str] = ()
    ) -> None:
        options = dict(keywords)
        name, if_exists = options.pop("name", None), options.pop("if_exists", "resume")
        if if_exists not in get_args(IfExists):
            raise BadInput(f"if_exists is 'resume', 'restart' or 'error', not {if_exists!r}")
        listed: list[Any] = (
            list(seeds) if isinstance(seeds, Iterable) and not isinstance(seeds, str | bytes | Mapping) else [seeds]
        )
        if wrong := [seed for seed in listed if not isinstance(seed, str | Request)]:
            raise BadInput(f"a seed is a URL or a Request, not {wrong[0]!r:.80}")
        self._chunks = inbox.chunks(listed, trusted=False)
        requests = [seed for seed in listed if isinstance(seed, Request)]
        self._callbacks = {name for seed in requests for name in (seed.callback, seed.errback) if name}
        self._class = kind if isinstance(kind := options.get("spider"), type) else None
        self._if_exists = if_exists
        self._timing = _timing(options, name, if_exists)
        self.is_scheduled = self._timing is not None
        if (on_finish := options.pop("on_finish", None)) is not None:
            from .tasks.notify import describe

            on_finish = describe(on_finish) | ({"is_scheduled": True} if self.is_scheduled else {})
        rest = {key: value for key, value in options.items() if key not in Timing.model_fields}
        self._options = StoredOptions(_given(rest), on_finish=on_finish, exposed=list(exposed))
        self._spider = self._options.given.get("spider")
        self._check_callbacks(self._class if self._spider else Spider)
        if name is None and self._options.given.get("changed_only"):
            raise BadInput("changed_only compares a crawl with its name's last one, so give it a name")
        first = [parse_seed(seed if isinstance(seed, str) else seed.url) for seed in listed[:1]]
        stem = self._spider or (starting.place_of(first[0]) if first else "crawl")
        self.name = starting.check_name(f"{stem}-{secrets.token_hex(4)}" if name is None else name)

    def check_has_work(self) -> None:
        """Raises BadInput if there is nothing to crawl, so that the submission could only resume a crawl."""
        starting.check_has_work(self._options, self._chunks)

    def place(
        self, redis: RedisClient, spiders: Mapping[str, type[Spider]] | None = None, new_id: str = ""
    ) -> starting.Started:
        """Starts or resumes the crawl. `spiders` are all that the fleet has, where that is known."""
        if self.is_scheduled:
            raise BadInput("schedule: it cannot be given here; save a schedule with client.crawl or celeriac crawl")
        if self._spider and spiders is not None:
            self._check_callbacks(self._spider_among(spiders))
        started = starting.start(redis, self.name, self._options, self._chunks, self._if_exists, new_id)
        for warning in started.warnings:
            log("options-changed", logging.WARNING, crawl=self.name, warning=warning)
        return started

    def save(self, redis: RedisClient) -> Schedule:
        """Saves the crawl as its name's schedule."""
        assert self._timing
        return save_schedule(redis, self.name, self._timing, self._options, self._chunks)

    def _check_callbacks(self, spider: type[Spider] | None) -> None:
        """A request whose callback the workers lack would wait for ever."""
        if spider:
            for callback in self._callbacks:
                check_callback(spider, callback)

    def _spider_among(self, spiders: Mapping[str, type[Spider]]) -> type[Spider]:
        name = str(self._spider)
        if name not in spiders:
            hint = near_miss(name, spiders) or "; define it before celeriac.local(), or give it in spiders="
            raise BadInput(f"the fleet has no spider {name!r}{hint}")
        if self._class and self._class is not spiders[name]:
            raise BadInput(f"the fleet has another class called {name!r}; give this one to celeriac.local(spiders=)")
        return spiders[name]


def _timing(options: Mapping[str, Any], name: str | None, if_exists: IfExists) -> Timing | None:
    if not (values := {key: options[key] for key in Timing.model_fields if options.get(key) is not None}):
        return None
    timing = Timing.check(values)
    if name is None:
        raise BadInput("schedule: a schedule is known by its name, so give it one")
    if if_exists != "resume":
        raise BadInput("if_exists does not go with schedule, which starts no crawl while the name's last one is live")
    return timing


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    values = spec_keys({name: value for name, value in options.items() if value is not None or name == "keep"})
    spider = values.get("spider")
    if isinstance(spider, type) and issubclass(spider, Spider):
        values["spider"] = name_of(spider)
    elif isinstance(spider, str) and is_reference(spider):
        raise BadInput(f"spider is the name of one that the workers registered, not a place such as {spider!r}")
    given = starting.check_options(values)
    if any(map(is_file, given.get("output", ()))):
        raise BadInput("workers write databases, not files; for a file, use crawl.export(path, follow=True)")
    return given
