"""The private fleet's workers and beat: the usual ones, but for how they end."""

import logging
import signal
import sys
import warnings
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning

# These are imported here, once, rather than by each fork.
import celeriac.crawler.fetching.http  # noqa: F401

from ..crawler.spider import Spider
from ..settings.errors import Error
from ..settings.fleet import BeatOptions, FleetSettings
from ..settings.secrets import redact
from ..tasks.app import App
from ..tasks.beat import run_beat
from .processes import exit_now


def _app(settings: FleetSettings) -> App:
    # The warning about root asks for Celery's --uid, which a private fleet does not have.
    warnings.simplefilter("ignore", SecurityWarning)
    return App(settings)


def check_broker(settings: FleetSettings) -> None:
    """Raises if the broker is out of reach. Workers would try it for ever, and say so only in their log."""
    try:
        with _app(settings).connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except Exception as error:  # each transport raises its own library's
        raise Error(redact(f"cannot use the broker at {settings.broker_url}: {error}")) from None


def run_private_worker(settings: FleetSettings, spiders: dict[str, type[Spider]], options: dict[str, Any]) -> None:
    app = _app(settings)
    app.spiders.update(spiders)
    worker = app.Worker(quiet=True, redirect_stdouts=False, **options)
    logging.getLogger("celeriac.spider").addHandler(logging.StreamHandler(sys.stderr))

    def end(*_: object) -> None:
        # The fleet has been drained, and what is left is recovered, so Celery's slow way out would gain nothing.
        worker.end()
        exit_now(0)

    signals.worker_ready.connect(lambda **_: signal.signal(signal.SIGTERM, end), weak=False)
    worker.install_platform_tweaks = lambda worker: None
    worker.start()


def run_private_beat(settings: FleetSettings, options: BeatOptions, logging: dict[str, Any]) -> None:
    run_beat(_app(settings), options, **logging)
