"""The tasks. Each looks up its part of the app, calls into it, and hands on."""

from typing import Any

from celery import Celery

from . import routing


def fetch(task: Any, ticket: str) -> str | None:
    batch: str | None = task.app.engine.fetch(ticket, task.app.pins)
    if batch is None:
        task.request.chain = None
    return batch


def parse(task: Any, batch: str) -> str:
    if not task.app.engine.parse(batch):
        task.request.chain = None
    return batch


def store(task: Any, batch: str) -> None:
    task.app.engine.store(batch)


def open_crawl(task: Any, batch: str) -> None:
    task.app.engine.open(batch)


def close_crawl(task: Any, batch: str) -> None:
    task.app.engine.close(batch)


def small_batches(task: Any, stage: str, name: str) -> None:
    task.app.engine.work_through(stage, name, task.app.pins)


def autoscale(task: Any) -> None:
    task.app.controller.autoscale()


def checkpoint(task: Any) -> None:
    task.app.controller.checkpoint()


_TASKS = {
    "celeriac.fetch": (fetch, routing.FETCH),
    "celeriac.parse": (parse, routing.PARSE),
    "celeriac.store": (store, routing.STORE),
    "celeriac.open": (open_crawl, routing.STORE),
    "celeriac.close": (close_crawl, routing.STORE),
    "celeriac.small_batches": (small_batches, routing.FETCH),
    "celeriac.autoscale": (autoscale, routing.CONTROL),
    "celeriac.checkpoint": (checkpoint, routing.CHECKPOINT),
}

ROUTES = {name: {"queue": queue} for name, (_, queue) in _TASKS.items()}


def register_tasks(app: Celery) -> None:
    for name, (function, _) in _TASKS.items():
        app.task(function, name=name, bind=True, shared=False, typing=False)
