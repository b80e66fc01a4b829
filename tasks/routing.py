"""The Celery queues."""

from kombu import Exchange, Queue

FETCH = "celeriac.fetch"
PARSE = "celeriac.parse"
STORE = "celeriac.store"
CONTROL = "celeriac.control"
CHECKPOINT = "celeriac.control.checkpoint"

EXCHANGE = Exchange("")
"""The broker's own, which needs no binding: a binding's key would outlive its queue."""

_DOMAIN_QUEUE_LIFE = 60


def queue(name: str) -> Queue:
    return Queue(name, EXCHANGE, name, expires=_DOMAIN_QUEUE_LIFE if domain_of_queue(name) else None)


def queue_of_domain(domain: str) -> str:
    return f"{FETCH}.{domain}" if domain else FETCH


def domain_of_queue(name: str) -> str | None:
    return name.removeprefix(f"{FETCH}.") if name.startswith(f"{FETCH}.") else None
