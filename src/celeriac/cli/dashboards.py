"""The commands that watch a fleet."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from celeriac.cli.flags import Command, checked, given, options_of
from celeriac.cli.show import say
from celeriac.cli.target import data_path, opened, shared_url, target_options
from celeriac.crawler.frontier.store import Store
from celeriac.dashboards.web.options import FlowerOptions
from celeriac.settings.errors import BadInput
from celeriac.settings.fleet import FleetSettings, Launch, Target


@contextmanager
def _watched(values: Mapping[str, Any]) -> Iterator[tuple[Store, Callable[[], bool]]]:
    """The Redis, and a test of whether it is still to be watched: a private fleet's ends with its crawl."""
    target = checked(Target, values)
    with opened(values, brief=False) as fleet:
        if shared_url(target):
            yield fleet.store, lambda: True
            return
        if not fleet.is_live:
            say(f"No fleet runs in {data_path(target)}. Showing its saved crawls; none can start meanwhile.")
        socket = Path(fleet.store.url.removeprefix("unix://"))
        yield fleet.store, socket.exists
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
@options_of(Launch, lambda name: name == "broker")
def flower_command(**values: Any) -> None:
    """Watch the crawls and the fleet in a browser: Flower, with a Crawls page and Prometheus metrics.

    Flower's FLOWER_ variables apply too, and these options win over them.
    """
    from celeriac.dashboards.web.server import configure, serve
    from celeriac.tasks.app import App

    logging.basicConfig(format="[%(asctime)s: %(levelname)s] %(message)s")
    configure(_flower_options(values))
    with _watched(values) as (store, goes_on):
        app = App(FleetSettings.from_environment(redis_url=store.url, broker_url=values["broker"]))
        serve(app, lambda where: say(f"Flower is at {where}"), goes_on)
