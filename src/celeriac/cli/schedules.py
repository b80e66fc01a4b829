"""`schedules`, `unschedule`, and what `crawl --schedule` does."""

from typing import TYPE_CHECKING, Any

import click

from ..crawler.control.schedules import has_beat, list_schedules, remove_schedule, save_schedule
from ..crawler.frontier import inbox
from ..crawler.frontier.client import RedisClient
from .flags import Command, as_json
from .show import print_json, print_table, say
from .target import open_fleet, target_options

if TYPE_CHECKING:
    from .plan import Plan


def _warn_without_beat(redis: RedisClient) -> None:
    if not has_beat(redis):
        say("warning: no beat is running, and only beat starts a scheduled crawl (celeriac beat)")


def save_plan(redis: RedisClient, plan: "Plan") -> None:
    saved = save_schedule(redis, plan.name, plan.launch, plan.options, inbox.packed(plan.seeds, trusted=True))
    _warn_without_beat(redis)
    if plan.options.given.get("cache"):
        say("warning: with --cache, the later crawls read what the first one kept, and see no change in it")
    say(f"Scheduled {saved.name}; it is next due at {saved.next_at}.")


@click.command("schedules", cls=Command)
@as_json
@target_options
def schedules_command(as_json: bool, **target: Any) -> None:
    with open_fleet(target) as fleet:
        if schedules := list_schedules(fleet.redis):
            _warn_without_beat(fleet.redis)
    if as_json:
        print_json(*schedules)
    elif not schedules:
        say("There is no schedule.")
    else:
        rows = [(s.name, s.schedule, s.timezone, s.next_at, s.last_crawl, s.problem) for s in schedules]
        print_table(("name", "schedule", "time zone", "next at", "last crawl", "problem"), rows)


@click.command("unschedule", cls=Command)
@click.argument("name")
@as_json
@target_options
def unschedule_command(name: str, as_json: bool, **target: Any) -> None:
    """Remove a name's schedule. A crawl that it has started goes on."""
    with open_fleet(target) as fleet:
        remove_schedule(fleet.redis, name)
    print_json({"unscheduled": name}) if as_json else say(f"Unscheduled {name}.")
