"""The options that celeriac adds to `celery worker`."""

from click import Option, get_current_context
from click.core import ParameterSource

from ..settings.fleet import WorkerOptions
from ..settings.model import flags_of

SPIDERS_HELP = "A file, folder or module of spiders to register: CELERIAC_SPIDERS unless given. Repeatable."


def worker_flags() -> list[Option]:
    bounds = [
        Option([f"--{name.replace('_', '-')}"], metavar=flag.metavar, help=flag.help)
        for name, flag in flags_of(WorkerOptions).items()
        if name != "concurrency"
    ]
    return [*bounds, Option(["--spiders"], metavar="REF", multiple=True, help=SPIDERS_HELP)]


def pool_was_left_open() -> bool:
    """Whether `celery worker` got no --pool. It then passes prefork on, just as if that had been asked for."""
    context = get_current_context(silent=True)
    return context is not None and context.get_parameter_source("pool") is ParameterSource.DEFAULT
