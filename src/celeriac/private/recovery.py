"""Puts saved data in order when no worker is running."""

from ..crawler.control.catalogue import records
from ..crawler.frontier import keys
from ..crawler.frontier.client import RedisClient
from ..settings.celery_config import BROKER_PREFIX


def pause_all(redis: RedisClient) -> None:
    for crawl_id in redis.call("ZRANGE", keys.AGENDA, 0, -1):
        redis.run("pause", crawl=crawl_id)


def recover(redis: RedisClient) -> None:
    """After a kill, nothing need wait for a lease to lapse. No crawl runs again until it is asked for."""
    redis.call("UNLINK", keys.WORKERS, keys.FLEET, keys.TICKETS, keys.QUEUES)
    pause_all(redis)
    for crawl_id, record in records(redis):
        if record["batches"]:
            redis.run("recover", crawl=crawl_id)
    with redis.reporting():
        for pattern in (BROKER_PREFIX, keys.TICK):
            for key in redis.raw.scan_iter(f"{pattern}*", 10_000):
                redis.raw.unlink(key)
