"""The options of a fleet and its processes, and of the command that launches a crawl."""

import os
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from .errors import BadInput
from .model import Flag, Options
from .redis_url import split_hosts
from .spec import RESULTS, WHAT, WHERE, FailureReason, WarningKind
from .timing import Timing
from .values import OneOrMore, PositiveSeconds, Seconds, Size, Words

DEFAULT_DATA_DIR = ".celeriac"
MIN_SLOTS = 8
MAX_SLOTS = 512
CHECKPOINTS, SCALING = "Checkpoints", "Scaling"

from_host: dict[str, Any] = {}
"""The fleet's settings as a host such as Django has them."""

Slots = Annotated[int, Field(ge=1, le=10_000)]
Load = Annotated[float, Field(ge=0, le=100)]


def _server_url(*schemes: str) -> AfterValidator:
    """Checks a server's URL. An error leaves the URL out, since a malformed one may show its password."""

    def check(url: str) -> str:
        starts = [f"{scheme}://" for scheme in schemes]
        if not url.startswith(tuple(starts)):
            raise ValueError(f"the URL must start with {', '.join(starts[:-1])} or {starts[-1]}")
        # kombu takes several RabbitMQ nodes to fail over between.
        for each in url.split(";") if url.startswith("amqp") else split_hosts(url) if url.startswith(_LISTS) else [url]:
            if not _is_well_formed(each):
                raise ValueError("the URL is malformed; check its port, and percent-encode its password (/ is %2F)")
        # redis-py would take any other word for database 0.
        if url.startswith(("redis:", "rediss:")) and not (urlsplit(url).path.strip("/") or "0").isdecimal():
            raise ValueError("the URL's path must be a number, that of the Redis database")
        return url

    return AfterValidator(check)


def _is_well_formed(url: str) -> bool:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        return False
    # An unescaped / ? or # ends the login early, and the rest of the password would be taken for a path or a query.
    is_cut = ":" in parts.netloc and "@" not in parts.netloc and "@" in url and "password=" not in parts.query
    return not is_cut and not parts.fragment and " " not in parts.netloc


_REDIS = "redis", "rediss", "redis+socket", "unix", "redis+sentinel", "rediss+sentinel"
_LISTS = "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster"
RedisUrl = Annotated[str, _server_url(*_REDIS, "redis+cluster", "rediss+cluster")]
BrokerUrl = Annotated[str, _server_url("amqp", "amqps", "pyamqp", *_REDIS)]


class FleetSettings(Options):
    """What all of a shared fleet's processes have in common. Each comes from a CELERIAC_ variable."""

    redis_url: RedisUrl | None = None
    broker_url: BrokerUrl | None = None
    spiders: Annotated[list[str], OneOrMore] = []
    max_queues: Annotated[int, Field(ge=0, le=1000)] = 32
    redis_maxmemory: Size | None = None

    @classmethod
    def from_environment(cls, **given: Any) -> Self:
        """What is `given` wins, then the host's settings, then the environment."""
        values: dict[str, Any] = {name: os.environ.get(f"CELERIAC_{name.upper()}") for name in cls.model_fields}
        values["spiders"] = [ref.strip() for ref in (values["spiders"] or "").split(",") if ref.strip()]
        layers = (values, from_host, given)
        return cls.check({name: value for layer in layers for name, value in layer.items() if value not in (None, "")})

    @property
    def redis(self) -> str:
        if not self.redis_url:
            raise BadInput("no Redis is named: give its URL, or set CELERIAC_REDIS_URL")
        return self.redis_url


class Target(Options):
    """Which fleet a command talks to."""

    data_dir: Annotated[
        str | None, Flag(WHERE, "DIR", f"Where the private fleet keeps its data: {DEFAULT_DATA_DIR} unless given.")
    ] = None
    redis: Annotated[str | None, Flag(WHERE, "URL", "A shared fleet's Redis: CELERIAC_REDIS_URL unless given.")] = None


class CheckpointOptions(Options):
    checkpoints: Annotated[str | None, Flag(CHECKPOINTS, "DIR", "A folder or fsspec URL for snapshots.")] = None
    checkpoint_interval: Annotated[PositiveSeconds, Flag(CHECKPOINTS, "SECONDS", "Time between snapshots.")] = 60

    @field_validator("checkpoint_interval")
    @classmethod
    def _has_a_folder(cls, interval: float, info: ValidationInfo) -> float:
        if not info.data.get("checkpoints"):
            raise ValueError("it needs --checkpoints, a folder for the snapshots")
        return interval


class BeatOptions(CheckpointOptions):
    scale_interval: Annotated[PositiveSeconds, Flag(SCALING, "SECONDS", "Time between the autoscaler's looks.")] = 1
    scale_cooldown: Annotated[
        Seconds,
        Flag(SCALING, "SECONDS", "Least time after a resize until a worker grows; twice that until it shrinks."),
    ] = 3
    scale_up_below: Annotated[Load, Flag(SCALING, "LOAD", "Grow only while CPU and memory use are under this.")] = 0.8
    scale_down_above: Annotated[Load, Flag(SCALING, "LOAD", "Shrink while CPU or memory use is over this.")] = 0.95

    @model_validator(mode="after")
    def _thresholds_are_in_order(self) -> Self:
        if self.scale_up_below > self.scale_down_above:
            raise ValueError("scale_up_below must not be above scale_down_above, or pools would swing to and fro")
        return self


class WorkerOptions(Options):
    concurrency: Annotated[Slots | None, Flag(SCALING, "N", "A fixed number of slots, instead of autoscaling.")] = None
    min_concurrency: Annotated[Slots | None, Flag(SCALING, "N", f"Fewest slots: {MIN_SLOTS} unless given.")] = None
    max_concurrency: Annotated[Slots | None, Flag(SCALING, "N", f"Most slots: {MAX_SLOTS} unless given.")] = None

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.concurrency and (self.min_concurrency or self.max_concurrency):
            raise ValueError("concurrency fixes the size, so it does not go with min_concurrency or max_concurrency")
        if self.min_concurrency and self.max_concurrency and self.min_concurrency > self.max_concurrency:
            raise ValueError("min_concurrency is above max_concurrency")
        return self

    def bounds(self, usual_least: int = MIN_SLOTS, usual_most: int = MAX_SLOTS) -> tuple[int, int]:
        least = self.min_concurrency or min(usual_least, self.max_concurrency or usual_least)
        return least, self.max_concurrency or max(usual_most, least)


class Launch(Timing, Target, CheckpointOptions):
    """The options of `celeriac crawl` that are about the command, not the crawl."""

    seed_column: Annotated[
        str | None,
        Field(min_length=1, coerce_numbers_to_str=True),
        Flag(WHAT, "NAME", "The column of a seed file that holds the URLs: its heading, or its number from 1."),
    ] = None
    fail_on: Annotated[
        list[Literal[FailureReason, WarningKind, "any", "warning"]],
        Words,
        Flag(
            RESULTS,
            "REASON",
            "Exit with 3 on this failure or warning; `any` is any failed URL, `warning` any warning.",
            repeat=True,
        ),
    ] = []
    name: Annotated[
        str | None, Flag(WHERE, "NAME", "What to call the crawl; an unfinished one of that name is resumed.")
    ] = None
    restart: Annotated[bool, Flag(WHERE, None, "Stop the name's unfinished crawl and start a new one.")] = False
    concurrency: Annotated[Slots | None, Flag(WHERE, "N", "Fix the private fleet's slots, in total.")] = None
    broker: Annotated[BrokerUrl | None, Flag(WHERE, "URL", "RabbitMQ, or another Redis, for Celery's messages.")] = None
    detach: Annotated[bool, Flag(WHERE, None, "Hand the crawl to the shared fleet, print its id, and return.")] = False
