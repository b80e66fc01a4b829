"""From --redis or --data-dir to the Redis that a command talks to."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ..crawler.control.catalogue import find
from ..crawler.control.crawl import Crawl
from ..crawler.frontier.client import RedisClient
from ..private.fleet import saved_data
from ..settings.errors import BadInput
from ..settings.fleet import DEFAULT_DATA_DIR, FleetSettings, Target
from .flags import checked, options_of

target_options = options_of(Target)
OUTAGE_SECONDS = 60
"""How long a command that follows a crawl waits for a shared Redis to come back."""


class OpenFleet(NamedTuple):
    redis: RedisClient
    is_live: bool
    """False for a data folder whose fleet is not running, where no crawl can move."""

    def crawl(self, name: str) -> Crawl:
        return find(self.redis, name)


def shared_url(target: Target) -> str | None:
    if target.redis and target.data_dir:
        raise BadInput("--redis names a shared fleet and --data-dir a private one; give one of them")
    return None if target.data_dir else FleetSettings.from_environment(redis_url=target.redis).redis_url


def data_path(target: Target) -> Path:
    return Path(target.data_dir or DEFAULT_DATA_DIR)


def spool_path(target: Target, crawl_id: str) -> Path:
    return data_path(target).expanduser().absolute() / "spool" / crawl_id


def remove_spool(target: Target, crawl_id: str) -> None:
    shutil.rmtree(spool_path(target, crawl_id), ignore_errors=True)


@contextmanager
def open_fleet(values: Mapping[str, Any], create: bool = False, brief: bool = True) -> Iterator[OpenFleet]:
    """Connects to the options' fleet. A private one waits a moment for a `brief` command before it ends."""
    target = checked(Target, values)
    if url := shared_url(target):
        with closing(RedisClient(url)) as redis:
            yield OpenFleet(redis, True)
    else:
        with saved_data(data_path(target), create, brief) as (redis, is_live):
            yield OpenFleet(redis, is_live)
