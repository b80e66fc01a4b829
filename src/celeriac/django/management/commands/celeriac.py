"""`manage.py celeriac`: the whole command line, with Django set up."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser, SystemCheckError

from ....cli import run
from ....cli.fleet import celery_options
from ...checks import check_settings
from ...connections import close_connections


def _split(words: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """Returns Django's own options, which may stand anywhere, and the other words."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--settings")
    parser.add_argument("--pythonpath")
    parser.add_argument("--skip-checks", action="store_true")
    return parser.parse_known_args(words)


def _lacks_gevent(args: Sequence[str]) -> bool:
    """Whether this is a worker on the gevent pool, in a process that gevent has not patched."""
    if "worker" not in args[:1] or celery_options(args).pool != "gevent" or not find_spec("gevent"):
        return False
    monkey = sys.modules.get("gevent.monkey")
    return not (monkey and monkey.is_module_patched("socket"))


def _start_again_under_gevent() -> None:
    """Django is set up by now, and its thread locals, made before the patch, would be shared by all greenlets."""
    # Unlike Python itself, gevent does not put the script's folder on the path.
    path = os.pathsep.join(filter(None, [sys.path[0], os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "gevent.monkey", *sys.argv]
    sys.stdout.flush()
    os.execve(sys.executable, command, os.environ | {"PYTHONPATH": path})


class Command(BaseCommand):  # type: ignore[misc]
    help = "Runs celeriac's command line with this project's settings and spiders."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("args", nargs=argparse.REMAINDER)

    def print_help(self, prog_name: str, subcommand: str) -> None:
        run(["--help"], f"{prog_name} {subcommand}")

    def run_from_argv(self, argv: list[str]) -> None:
        """Django's parser would take --help and --version for itself, and refuse the rest."""
        own, args = _split(argv[2:])
        try:
            if not own.skip_checks:
                self._check(args)
            if _lacks_gevent(args):
                _start_again_under_gevent()
        except CommandError as error:
            self.stderr.write(str(error) if isinstance(error, SystemCheckError) else f"error: {error}")
            sys.exit(2)
        # What start-up has opened would stay idle for a worker's whole life.
        close_connections()
        sys.exit(run(args, f"{Path(argv[0]).name} {argv[1]}"))

    def handle(self, *args: str, **options: Any) -> None:
        """For `call_command`."""
        if _lacks_gevent(args):
            raise CommandError("the gevent pool must patch a process as it starts: run manage.py celeriac worker")
        with redirect_stdout(options.get("stdout") or sys.stdout), redirect_stderr(options.get("stderr") or sys.stderr):
            status = run(args, "manage.py celeriac")
        if status:
            raise CommandError(f"celeriac ended with exit status {status}", returncode=status)

    def _check(self, args: Sequence[str]) -> None:
        # A broken spider or model must not keep anybody from stopping a crawl, so only a worker needs every check.
        if "worker" in args[:1]:
            self.check()
        elif errors := [each for each in check_settings() if each.is_serious() and not each.is_silenced()]:
            raise SystemCheckError("\n".join(map(str, errors)))
