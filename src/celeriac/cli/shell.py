"""`shell`."""

import code
import traceback
from contextlib import closing, suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import click

from ..crawler.common.hook_timer import HookTimer
from ..crawler.request import Request
from ..crawler.response import Response
from ..crawler.stages.shell import ShellSession
from ..settings.errors import Error
from ..settings.spec import Spec
from .crawl import spec_option
from .flags import Command, options_of
from .show import say
from .trial import OPTIONS, trial_options

_OPTIONS = OPTIONS - {"scope", "include", "exclude", "files"}
_BANNER = """\
response    {response}
fetch(url)  fetches a URL, a link or a Request, and makes its answer the response
Also here: spider, Request"""


@click.command("shell", cls=Command)
@click.argument("url", required=False)
@click.option("-c", "--code", "source", metavar="CODE", help="Run this Python, and end.")
@spec_option
@options_of(Spec, _OPTIONS.__contains__)
def shell_command(url: str | None, source: str | None, spec: str | None, **flags: Any) -> int:
    """Fetch one page with no fleet, and open a Python prompt that has it as `response`.

    The prompt is IPython's where that is installed.
    """
    options, spider = trial_options(spec, flags)
    with HookTimer(), closing(ShellSession(options, spider, lambda text: say(f"warning: {text}"))) as session:
        names: dict[str, Any] = {"__name__": "__main__", "response": None, "spider": session.spider}

        def fetch(url: str | Request) -> Response:
            """Fetches a URL, a link of the last page or a Request, and makes its answer the `response`."""
            names["response"] = response = session.fetch(url)
            return response

        names.update(fetch=fetch, Request=Request)
        if url:
            fetch(url)
        if source is not None:
            return _run(source, names)
        _interact(_BANNER.format(response=names["response"]), names)
    return 0


def _run(source: str, names: dict[str, Any]) -> int:
    try:
        exec(compile(source, "<code>", "exec"), names)
    except (Error, BrokenPipeError):
        raise
    except Exception as error:
        own_frames = error.__traceback__ and error.__traceback__.tb_next
        for line in "".join(traceback.format_exception(type(error), error, own_frames)).splitlines():
            say(line)
        return 1
    return 0


def _interact(banner: str, names: dict[str, Any]) -> None:
    for line in banner.splitlines():
        say(line)
    if find_spec("IPython"):
        import_module("IPython").start_ipython(["--no-banner", "--no-confirm-exit"], user_ns=names)
        return
    with suppress(ImportError):
        import readline
        from rlcompleter import Completer

        readline.set_completer(Completer(names).complete)
        readline.parse_and_bind("tab: complete")
    code.interact("", local=names, exitmsg="")
