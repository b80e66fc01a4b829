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
    is_temporary = domain_of_queue(name) or name.startswith(_SPIDER)
    return Queue(name, EXCHANGE, name, expires=_UNUSED_QUEUE_LIFE if is_temporary else None)


def queue_of_spider(name: str) -> str:
    """Returns the queue for all stages of a spider's crawls, which is used while some workers lack the spider."""
    return _SPIDER + name


def queue_of_domain(domain: str) -> str:
    return f"{FETCH}.{domain}" if domain else FETCH


def domain_of_queue(name: str) -> str | None:
    return name.removeprefix(f"{FETCH}.") if name.startswith(f"{FETCH}.") else None
