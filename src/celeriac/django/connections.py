"""Django's connections in a crawling worker. The tasks and workers of the host's own Celery app are left alone."""

from typing import Any

from celery import signals
from django.core.cache import close_caches
from django.db import connections, reset_queries

from ..crawler.common import runners

_inherited: list[object] = []
"""Kept for ever: closing one of these, as collecting it may, would end the session of the process that opened it."""


def manage_connections() -> None:
    # This signal comes before `worker_init`, at which Celery 5.5 closes Django's connections, inherited ones too.
    signals.celeryd_init.connect(_on_worker_init)


def _on_worker_init(instance: Any, **_: Any) -> None:
    if instance.app.main == "celeriac":
        # A private fleet's worker is itself a fork of the program that started it.
        _forget_inherited()
        signals.worker_process_init.connect(_forget_inherited)
        runners.clean_ups.append(close_connections)


def _pools(connection: Any) -> dict[str, Any]:
    """Returns PostgreSQL's or Oracle's pools. The public `pool` would make one where there is none."""
    return getattr(connection, "_connection_pools", {})


def _forget_inherited(**_: Any) -> None:
    for connection in connections.all():
        _inherited.extend([connection, *_pools(connection).values()])
        _pools(connection).clear()
        del connections[connection.alias]
    close_caches()


def close_connections() -> None:
    """Closes this thread's connections whatever CONN_MAX_AGE says, since a worker may have hundreds of threads."""
    reset_queries()
    connections.close_all()
    close_caches()
