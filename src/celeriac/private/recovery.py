"""Puts saved data in order when no worker is running."""

from celeriac.crawler.catalogue import records
from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.store import Store
from celeriac.settings.celery_config import BROKER_PREFIX


def pause_all(store: Store) -> None:
    for crawl_id in store.call("ZRANGE", keys.AGENDA, 0, -1):
        store.run("pause", crawl=crawl_id)


def recover(store: Store) -> None:
    """After a kill, nothing need wait for a lease to lapse. No crawl runs again until it is asked for."""
    store.call("UNLINK", keys.WORKERS, keys.FLEET, keys.TICKETS, keys.QUEUES)
    pause_all(store)
    for crawl_id, record in records(store):
        if record["batches"]:
            store.run("recover", crawl=crawl_id)
    with store.reporting():
        for pattern in (BROKER_PREFIX, keys.ROBOTS_LOCK, keys.TICK):
            for key in store.redis.scan_iter(f"{pattern}*", 10_000):
                store.redis.unlink(key)
