"""The Celery queues."""

from kombu import Exchange, Queue

FETCH = "celeriac.fetch"
PARSE = "celeriac.parse"
STORE = "celeriac.store"
CONTROL = "celeriac.control"
CHECKPOINT = "celeriac.control.checkpoint"
_SPIDER = "celeriac.spider."

EXCHANGE = Exchange("")
"""The broker's own, which needs no binding: a binding's key would outlive its queue."""

_UNUSED_QUEUE_LIFE = 60


def queue(name: str) -> Queue:
    comes_and_goes = domain_of_queue(name) or name.startswith(_SPIDER)
    return Queue(name, EXCHANGE, name, expires=_UNUSED_QUEUE_LIFE if comes_and_goes else None)


def queue_of_spider(name: str) -> str:
    """For all stages of its crawls, while some workers lack it."""
    return _SPIDER + name


def queue_of_domain(domain: str) -> str:
    return f"{FETCH}.{domain}" if domain else FETCH


def domain_of_queue(name: str) -> str | None:
    return name.removeprefix(f"{FETCH}.") if name.startswith(f"{FETCH}.") else None
