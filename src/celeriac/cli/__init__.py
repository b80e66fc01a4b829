"""The `celeriac` command."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import NoReturn

import click

from ..settings import VERSION
from ..settings.errors import BadInput, Error, NotFound, near_miss
from .show import say

# By heading: each command's module, and its line in the help. Only the module that is run gets imported.
COMMANDS = {
    "Crawl": {
        "crawl": ("crawl", "Crawl from seeds, or resume an unfinished crawl."),
        "demo": ("crawl", "Crawl a small bundled site, with no network."),
        "try": ("trial", "Fetch one page, and print what a spider or a spec makes of it."),
        "shell": ("shell", "Fetch one page, and open a Python prompt with it."),
    },
    "Look": {
        "list": ("look", "List the crawls."),
        "status": ("look", "Show a crawl's state and counters."),
        "domains": ("look", "Show each domain's counters, and what it waits on."),
        "failures": ("look", "List the URLs that failed."),
        "explain": ("look", "Say why a URL was or was not crawled."),
        "export": ("look", "Write a crawl's items, from the first."),
        "schedules": ("schedules", "List the schedules, and when each is next due."),
        "top": ("dashboards", "Watch the crawls in a terminal."),
        "flower": ("dashboards", "Watch the crawls and the fleet in a browser."),
    },
    "Control": {
        "pause": ("control", "Start no more requests."),
        "resume": ("control", "Let a paused or stopped crawl go on."),
        "stop": ("control", "Stop a crawl, and keep its frontier."),
        "add": ("control", "Give a live crawl more seeds."),
        "retry": ("control", "Queue the failed requests again."),
        "wait": ("control", "Wait until a crawl has stopped."),
        "delete": ("control", "Remove a name's crawls and their data."),
        "unschedule": ("schedules", "Remove a name's schedule."),
    },
    "Run a fleet": {
        "worker": ("fleet", "Run a crawling worker."),
        "beat": ("fleet", "Run the schedules, the autoscaler and the checkpointer."),
        "fleet": ("fleet", "Show the workers, and the last decisions to scale."),
        "restore": ("fleet", "Rebuild a crawl from its last checkpoint."),
    },
}
_PLACES = {name: place for group in COMMANDS.values() for name, place in group.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_PLACES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command:
        if name not in _PLACES:
            hint = f"; to crawl it, run: celeriac crawl {name}" if "." in name else near_miss(name, _PLACES)
            raise click.UsageError(f"there is no command {name!r}{hint}")
        command: click.Command = getattr(import_module(f"celeriac.cli.{_PLACES[name][0]}"), f"{name}_command")
        command.help = command.help or _PLACES[name][1]
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(10), line) for name, (_, line) in commands.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, message="celeriac %(version)s")
def cli() -> None:
    """A distributed web crawler made of Celery tasks. To see it work, run: celeriac demo"""


def patch_for_pool(args: Sequence[str]) -> None:
    """gevent must patch the standard library before anything has imported its sockets."""
    if "worker" in args[:2] and any("gevent" in word for word in args) and find_spec("gevent"):
        from celery import maybe_patch_concurrency

        maybe_patch_concurrency(["celeriac", *args])


def _drop_output() -> None:
    """Python would try again to flush it on the way out, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def run(args: Sequence[str], program: str = "celeriac") -> int:
    """Runs a command line, and returns its exit status."""
    try:
        status = cli.main(list(args), program, standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        say(f"error: {error.format_message()}")
        return error.exit_code
    except Error as error:
        say(f"error: {error}")
        return 2 if isinstance(error, BadInput | NotFound) else 1
    except (click.Abort, KeyboardInterrupt):
        return 130
    except BrokenPipeError:
        _drop_output()
        return 0
    except OSError as error:
        say(f"error: {error.strerror or error}" + f": {error.filename}" * bool(error.filename))
        try:
            sys.stdout.flush()
        except OSError:
            _drop_output()
        return 1
    return status if isinstance(status, int) else 0


def _import_ahead(commands: Sequence[str]) -> None:
    """Imports a command without the collector, which would go over all that is imported and find no garbage."""
    gc.disable()
    for command in _PLACES.keys() & commands:
        import_module(f"celeriac.cli.{_PLACES[command][0]}")
    gc.freeze()
    gc.enable()


def main() -> NoReturn:
    # A crawl makes many objects and few cycles. By default the collector would look for them all the time.
    gc.set_threshold(50_000)
    patch_for_pool(sys.argv[1:])
    _import_ahead(sys.argv[1:2])
    status = run(sys.argv[1:])
    gc.freeze()  # or Python would go over all objects several times on its way out
    sys.exit(status)
