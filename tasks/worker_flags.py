"""The options that celeriac adds to `celery worker`, and those of Celery's that have no effect."""

import sys
from collections.abc import Mapping
from typing import Any

from click import Option, get_current_context
from click.core import ParameterSource

from ..settings.fleet import WorkerOptions
from ..settings.model import flags_of

SPIDERS_HELP = "A file, folder or module of spiders to register: CELERIAC_SPIDERS unless given. Repeatable."

_POOLS_THAT_HONOUR = {
    "max_memory_per_child": ["prefork"],
    "max_tasks_per_child": ["prefork"],
    "optimization": ["prefork"],
    "pool_start_method": ["prefork"],
    "soft_time_limit": ["prefork"],
    "time_limit": ["prefork", "gevent"],
    "schedule_filename": [],
    "scheduler": [],
}


def worker_flags() -> list[Option]:
    bounds = [
        Option([f"--{name.replace('_', '-')}"], metavar=flag.metavar, help=flag.help)
        for name, flag in flags_of(WorkerOptions).items()
        if name != "concurrency"
    ]
    return [*bounds, Option(["--spiders"], metavar="REF", multiple=True, help=SPIDERS_HELP)]


def has_default_value(option: str) -> bool:
    """Whether `celery worker` filled the option in itself. It passes its defaults on as if they had been given."""
    context = get_current_context(silent=True)
    return context is not None and context.get_parameter_source(option) is ParameterSource.DEFAULT


def restart_command() -> list[str]:
    """Returns the command line of this process if that is a worker's. Any other program must not be run twice."""
    context = get_current_context(silent=True)
    is_worker = context is not None and context.command.name == "worker" and "worker" in sys.orig_argv
    return [sys.executable, *sys.orig_argv[1:]] if is_worker else []


def ignored_options(options: Mapping[str, Any], pool: str) -> dict[str, str]:
    """Returns each of the given options that has no effect on this pool, with the reason."""
    return {
        f"--{name.replace('_', '-')}": f"it needs --pool {' or '.join(pools)}" if pools else "it is for Celery's beat"
        for name, pools in _POOLS_THAT_HONOUR.items()
        if options.get(name) and not has_default_value(name) and pool not in pools
    }
