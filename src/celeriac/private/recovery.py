"""Puts saved data in order when no worker is running."""

from ..crawler.control.catalogue import records
from ..crawler.frontier import keys
from ..crawler.frontier.client import RedisClient
from ..settings.celery_config import BROKER_PREFIX


def pause_all(redis: RedisClient) -> None:
    for crawl_id in redis.call("ZRANGE", keys.AGENDA, 0, -1):
        redis.run("pause", crawl=crawl_id)


def recover(redis: RedisClient) -> None:
    """Forgets the workers, gives their leases back and pauses every crawl. Raises if that cannot be saved."""
    redis.call("UNLINK", keys.WORKERS, keys.FLEET, keys.TICKETS, keys.QUEUES)
    pause_all(redis)
    for crawl_id, record in records(redis):
        if record["batches"]:
            redis.run("recover", crawl=crawl_id)
    with redis.reporting():
        for pattern in (BROKER_PREFIX, keys.TICK):
            for key in redis.raw.scan_iter(f"{pattern}*", 10_000):
                redis.raw.unlink(key)
    # Redis takes a write before it finds that the disk is full, and then refuses even this.
    redis.call("PING")
