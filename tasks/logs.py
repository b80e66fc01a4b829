"""Keeps Celery's and kombu's logging to what an operator cares about."""

import logging
import time
import warnings
from typing import Any

import redis
from celery.app.log import Logging
from kombu.exceptions import OperationalError

from ..crawler.common.log import log

# Each of these writes a line for every task, or for every queue that comes and goes.
_CHATTY = ("celery.app.trace", "celery.worker.strategy", "celery.worker.consumer.consumer", "celery.beat")
# These catch what a timer, a control command or a chain's next message raises, and log its traceback.
_CATCHING = (
    "celery.app.trace",
    "celery.worker",
    "celery.worker.consumer.consumer",
    "celery.worker.loops",
    "celery.worker.pidbox",
    "kombu.asynchronous.hub",
    "kombu.asynchronous.timer",
    "kombu.common",
    "kombu.pidbox",
    "kombu.transport.redis",
)
OUTAGES = (
    OperationalError,
    ConnectionError,
    redis.ConnectionError,
    redis.TimeoutError,
    redis.OutOfMemoryError,
)
_SECONDS_BETWEEN_LINES = 30


class OutageFilter(logging.Filter):
    """Puts one line, now and then, in place of a traceback each second. The dispatcher sends again what was lost."""

    _quiet_until = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        kind, error, _ = record.exc_info or (None, None, None)
        # A critical record tells why the worker ends.
        if kind is None or not issubclass(kind, OUTAGES) or record.levelno == logging.CRITICAL:
            return True
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + _SECONDS_BETWEEN_LINES
            log("broker-unavailable", logging.WARNING, error=error)
        return False


class GuestLogging(Logging):  # type: ignore[misc]
    """Leaves the root handlers of the host, such as those of Django's LOGGING, unless a log file is asked for."""

    def setup_logging_subsystem(self, loglevel: Any = None, logfile: Any = None, *args: Any, **kwargs: Any) -> Any:
        self.app.conf.worker_hijack_root_logger = bool(logfile)
        return super().setup_logging_subsystem(loglevel, logfile, *args, **kwargs)


def quiet_celery(level: int) -> None:
    """Drops Celery's routine lines and the tracebacks of outages, unless `level` is the debug level."""
    if level > logging.DEBUG:
        outages = OutageFilter()
        for name in _CHATTY:
            logging.getLogger(name).setLevel(max(level, logging.WARNING))
        for name in _CATCHING:
            logging.getLogger(name).addFilter(outages)
    # On each lost connection, Celery would advise a setting that we have made.
    warnings.filterwarnings("ignore", r"\s*In Celery 5.1 we introduced an optional breaking change")
