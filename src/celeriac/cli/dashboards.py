"""The commands that watch a fleet."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from ..crawler.control.catalogue import find
from ..crawler.frontier.client import RedisClient
from ..crawler.reports.telemetry import Hub, LogObserver
from ..dashboards.web.options import FlowerOptions
from ..settings.errors import BadInput
from ..settings.fleet import FleetSettings, Target
from .flags import Command, checked, given, options_of
from .fleet import broker_option
from .show import say
from .target import data_path, open_fleet, shared_url, target_options


@contextmanager
def _watched(values: Mapping[str, Any]) -> Iterator[tuple[RedisClient, Callable[[], bool]]]:
    """The Redis, and a test of whether it is still to be watched: a private fleet's ends with its crawl."""
    target = checked(Target, values)
    with open_fleet(values, brief=False) as fleet:
        if shared_url(target):
            yield fleet.redis, lambda: True
            return
        if not fleet.is_live:
            say(f"No fleet runs in {data_path(target)}. Showing its saved crawls; none can start meanwhile.")
        socket = Path(fleet.redis.url.removeprefix("unix://"))
        yield fleet.redis, socket.exists
        if not socket.exists():
            say("The private fleet has ended. Run this again to see its saved crawls.")


def _flower_options(values: Mapping[str, Any]) -> FlowerOptions:
    names = FlowerOptions.model_fields.keys() - given(values).keys()
    inherited = {name: value for name in names if (value := os.environ.get(f"FLOWER_{name.upper()}"))}
    try:
        FlowerOptions.check(inherited)
    except BadInput as error:
        name, _, what = str(error).partition(":")
        raise BadInput(f"FLOWER_{name.upper()}:{what}") from None
    return checked(FlowerOptions, {**values, **inherited})


@click.command("flower", cls=Command)
@options_of(FlowerOptions)
@target_options
@broker_option
def flower_command(**values: Any) -> None:
    """Watch the crawls and the fleet in a browser: Flower, with a Crawls page and Prometheus metrics.

    Flower's FLOWER_ variables apply too, and these options win over them.
    """
    from ..dashboards.web.server import configure, serve
    from ..tasks.app import App

    logging.basicConfig(format="[%(asctime)s: %(levelname)s] %(message)s")
    configure(_flower_options(values))
    with _watched(values) as (redis, goes_on):
        app = App(FleetSettings.from_environment(redis_url=redis.url, broker_url=values["broker"]))
        serve(app, lambda where: say(f"Flower is at {where}"), goes_on)


@click.command("top", cls=Command)
@click.argument("name", required=False)
@target_options
def top_command(name: str | None, **target: Any) -> None:
    """Watch the crawls, or one of them, in a terminal. The arrows choose a crawl; p pauses it, r resumes, q quits.

    With no terminal, it prints a line on each live crawl every ten seconds, and with a NAME ends when that crawl does.
    """
    from rich.console import Console

    from ..dashboards.terminal.top import Top, log_progress

    # So that SIGTERM, too, gives the terminal back as it was.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _watched(target) as (redis, goes_on):
        redis.now()
        only, console = find(redis, name).id if name else "", Console()
        if sys.stdin.isatty() and sys.stdout.isatty() and not console.is_dumb_terminal:
            Top(redis, only).run(console, goes_on)
            return
        logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(asctime)s %(message)s")
        logging.raiseExceptions = False
        Hub(redis, only).run(LogObserver()) if only else log_progress(redis, goes_on)
