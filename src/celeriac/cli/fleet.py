"""The commands that run a shared fleet, or look after one."""

import argparse
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import click

from ..crawler.frontier.workers import read_fleet
from ..settings.errors import BadInput, NotFound, missing_extra
from ..settings.fleet import BeatOptions, FleetSettings, Launch, Target, WorkerOptions
from .flags import Command, as_json, checked, given, options_of, spelling
from .show import print_json, print_table, say
from .target import open_fleet, shared_url, target_options

_SHOWN_DECISIONS = 10

broker_option = options_of(Launch, lambda name: name == "broker")


def fleet_settings(values: Mapping[str, Any]) -> FleetSettings:
    """Returns the settings of the fleet to join: the shared one, or a private one that is running."""
    target = checked(Target, values)
    if not (url := shared_url(target)):
        try:
            with open_fleet(values, brief=False) as fleet:
                url = fleet.redis.url if fleet.is_live else None
        except NotFound:
            url = None
    if not url:
        raise BadInput("there is no fleet to join: give --redis URL, or set CELERIAC_REDIS_URL")
    return FleetSettings.from_environment(redis_url=url, broker_url=values.get("broker"))


def celery_options(words: Sequence[str]) -> argparse.Namespace:
    """Returns the `pool` and `detach` of a worker's command line, which matter before Celery reads it."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-P", "--pool", nargs="?")
    parser.add_argument("-D", "--detach", action="store_true")
    return parser.parse_known_args(words)[0]


def _check_for_celery(words: Sequence[str]) -> None:
    asked = celery_options(words)
    if asked.detach:  # Celery would start this command line again as its own, with no app
        raise BadInput("--detach works only as celery -A celeriac worker --detach; a service manager is the better way")
    if asked.pool == "eventlet":
        raise BadInput("celeriac does not run on the eventlet pool; use threads, prefork or gevent")
    if asked.pool == "gevent" and not find_spec("gevent"):
        raise missing_extra("the gevent pool", "gevent")


@click.command("worker", cls=Command, context_settings={"ignore_unknown_options": True})
@options_of(WorkerOptions)
@click.option(
    "--spiders", metavar="REF", multiple=True, help="A file, folder or module of spiders to register. Repeatable."
)
@target_options
@broker_option
@click.argument("for_celery", metavar="[CELERY OPTIONS]", nargs=-1, type=click.UNPROCESSED)
def worker_command(for_celery: tuple[str, ...], spiders: tuple[str, ...], **values: Any) -> int:
    """Run a crawling worker, on the threads pool unless --pool names another.

    It is autoscaled while `celeriac beat` runs, unless --concurrency is given. Other options go to `celery worker`,
    such as --hostname, --loglevel, or -Q celeriac.fetch.example.org to pin a domain.
    """
    _check_for_celery(for_celery)

    from celery.bin.base import CLIContext
    from celery.bin.worker import worker

    from ..tasks.app import App

    sizes = given(checked(WorkerOptions, values).model_dump())
    app = App(fleet_settings(values))
    ours = [f"{spelling(name)}={size}" for name, size in sizes.items()] + [f"--spiders={ref}" for ref in spiders]
    worker.params.extend(app.user_options["worker"])
    args = ["--loglevel=INFO", *ours, *for_celery]
    return int(
        worker.main(args, "celeriac worker", standalone_mode=False, obj=CLIContext(app, False, None, quiet=True)) or 0
    )


@click.command("beat", cls=Command)
@options_of(BeatOptions)
@target_options
@broker_option
def beat_command(**values: Any) -> int:
    """Start the scheduled crawls, and run the autoscaler and the checkpointer. Two of these tick as one."""
    from ..tasks.app import App
    from ..tasks.beat import run_beat

    options = checked(BeatOptions, values)
    return run_beat(App(fleet_settings(values)), options, loglevel="INFO")


@click.command("fleet", cls=Command)
@as_json
@target_options
def fleet_command(as_json: bool, **target: Any) -> None:
    with open_fleet(target) as opening:
        fleet = read_fleet(opening.redis)
    if as_json:
        print_json(fleet)
        return
    if not fleet.workers:
        print("No worker is running.")
    else:
        rows = [
            (
                w.name,
                w.concurrency,
                w.active,
                w.max_concurrency and f"{w.min_concurrency} to {w.max_concurrency}",
                f"{w.load:.0%}",
                " ".join(w.pinned) or None,
                " ".join(w.spiders) or None,
            )
            for w in fleet.workers
        ]
        print_table(("worker", "slots", "active", "autoscaled", "load", "pinned", "spiders"), rows)
    if decisions := fleet.decisions[-_SHOWN_DECISIONS:]:
        print()
        print_table(
            ("decided", "worker", "action", "from", "to", "in use", "load", "runnable"),
            [
                (d.at, d.worker, d.action, d.current, d.desired, f"{d.utilization:.0%}", f"{d.load:.0%}", d.queue_size)
                for d in decisions
            ],
        )


@click.command("restore", cls=Command)
@click.argument("name")
@click.option("--checkpoints", metavar="DIR", required=True, help="The folder or fsspec URL that beat was given.")
@click.option("--previous", is_flag=True, help="Use the checkpoint before the last.")
@as_json
@target_options
def restore_command(name: str, checkpoints: str, previous: bool, as_json: bool, **target: Any) -> None:
    from ..crawler.checkpoints.folder import Checkpoints

    with open_fleet(target, create=True) as fleet:
        status = Checkpoints(checkpoints).restore(fleet.redis, name, previous).status()
    if as_json:
        print_json(status)
    else:
        then = "" if fleet.is_live else " Run its crawl command to go on."
        say(f"Restored {name}: {status.pages:,} pages done, {status.queued:,} URLs queued.{then}")
