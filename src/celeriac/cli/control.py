"""The commands that change a crawl."""

import shlex
from collections.abc import Callable
from typing import Any

import click

from ..crawler.control.catalogue import delete_all
from ..crawler.control.crawl import Crawl, add_seeds
from ..crawler.control.deletions import read_deletions
from ..crawler.control.exporter import read_min_items
from ..crawler.control.schedules import list_schedules
from ..crawler.frontier import inbox
from ..settings.errors import BadInput, Error, NotFound
from ..settings.fleet import Target
from ..settings.spec import Spec
from .flags import Command, as_json, checked
from .show import count, print_json, say
from .summary import report_bad_end
from .target import OUTAGE_SECONDS, OpenFleet, open_fleet, remove_spool, target_options


def _report(fleet: OpenFleet, crawl: Crawl, as_json: bool) -> None:
    status = crawl.status()
    if as_json:
        print_json(status)
    elif not fleet.is_live and status.state in ("running", "stopping"):
        say(f"{crawl.name} has no fleet now. It goes on when its crawl command is run again.")
    else:
        say(f"{crawl.name} is {status.state}" + (f" ({status.reason})." if status.reason else "."))


def _command_for(act: Callable[[Crawl], None]) -> click.Command:
    @click.command(act.__name__, cls=Command)
    @click.argument("name")
    @as_json
    @target_options
    def command(name: str, as_json: bool, **target: Any) -> None:
        with open_fleet(target) as fleet:
            act(crawl := fleet.crawl(name))
            _report(fleet, crawl, as_json)

    return command


pause_command, resume_command, stop_command = map(_command_for, (Crawl.pause, Crawl.resume, Crawl.stop))


@click.command("add", cls=Command)
@click.argument("name")
@click.argument("urls", metavar="URL...", nargs=-1, required=True)
@as_json
@target_options
def add_command(name: str, urls: tuple[str, ...], as_json: bool, **target: Any) -> None:
    chunks = inbox.chunks(urls, trusted=True)
    with open_fleet(target) as fleet:
        add_seeds(fleet.redis, crawl := fleet.crawl(name), chunks)
        _report(fleet, crawl, as_json)


@click.command("retry", cls=Command)
@click.argument("name")
@click.option("--reason", metavar="REASON", help="Only the URLs that failed for this reason.")
@as_json
@target_options
def retry_command(name: str, reason: str | None, as_json: bool, **target: Any) -> None:
    with open_fleet(target) as fleet:
        say(f"Queued {count((crawl := fleet.crawl(name)).retry(reason), 'request')} again.")
        _report(fleet, crawl, as_json)


@click.command("wait", cls=Command)
@click.argument("name")
@click.option("--timeout", metavar="SECONDS", help="Give up after this long, with exit status 1.")
@as_json
@target_options
def wait_command(name: str, timeout: str | None, as_json: bool, **target: Any) -> int:
    try:
        seconds = None if timeout is None else Spec.check({"delay": timeout}).delay
    except BadInput as error:
        raise BadInput(str(error).replace("delay", "--timeout", 1)) from None
    with open_fleet(target) as fleet:
        crawl = fleet.crawl(name)
        if not fleet.is_live and crawl.status().state != "stopped":
            raise Error(f"{crawl.name} is unfinished and has no fleet now; run its crawl command again")
        fleet.redis.patience = min(OUTAGE_SECONDS, seconds if seconds is not None else OUTAGE_SECONDS)
        status = crawl.wait(seconds)
        _report(fleet, crawl, as_json)
        return report_bad_end(status, read_min_items(fleet.redis, crawl.id))


def _remove_checkpoints(fleet: OpenFleet, name_or_id: str) -> None:
    from ..crawler.checkpoints.folder import remove_deleted_now

    for deletion in read_deletions(fleet.redis):
        try:
            if name_or_id in (deletion.name, deletion.crawl_id):
                remove_deleted_now(fleet.redis, deletion)
        except Error as error:
            say(f"warning: {error}; beat removes those of {deletion.name} when it next runs")


@click.command("delete", cls=Command)
@click.argument("name")
@click.option("--keep-checkpoints", is_flag=True, help="Leave its checkpoints, so that it can be restored.")
@as_json
@target_options
def delete_command(name: str, keep_checkpoints: bool, as_json: bool, **target: Any) -> None:
    """Remove every crawl of a name and what it remembers, or the one crawl of an id."""
    try:
        with open_fleet(target) as fleet:
            deleted = delete_all(fleet.redis, name, keep_checkpoints)
            _remove_checkpoints(fleet, name)
            if any(each.name == name for each in list_schedules(fleet.redis)):
                say(f"warning: {name} is still scheduled; to end that: celeriac unschedule {shlex.quote(name)}")
    except NotFound:
        deleted = []
    for crawl_id in deleted:
        remove_spool(checked(Target, target), crawl_id)
    print_json({"deleted": len(deleted)}) if as_json else say(f"Deleted {count(len(deleted), 'crawl')}.")
