"""The queue of webhooks that have not arrived yet. Each outlives its crawl, which may expire or be deleted first."""

import json
import time
from collections.abc import Mapping
from typing import Any

from . import keys
from .client import RedisClient
from .grants import Grants, trust_grant
from .options import StoredOptions
from .packing import Record, decode, encode

WAIT_SECONDS = 20
"""How long a private fleet stays up for a webhook."""


class Webhook(Record):
    id: str
    """That of the batch that closed the crawl, so a closing that is repeated gives the same one."""
    crawl: str
    name: str
    url: str
    body: bytes
    queued_at: int
    secret: str | None = None
    networks: list[str] = []
    ca_bundle: str | None = None


def queue_webhook(redis: RedisClient, batch_id: str, options: StoredOptions, status: Mapping[str, Any]) -> None:
    """Queues the news that a crawl has stopped, if the crawl has a webhook."""
    if url := (spec := options.spec()).webhook:
        body = json.dumps({"type": "crawl.stopped", "data": status}).encode()
        webhook = Webhook(batch_id, status["id"], status["name"], url, body, redis.now(), spec.webhook_secret)
        webhook.networks, webhook.ca_bundle = spec.allow_network, spec.ca_bundle
        redis.run("save_webhook", id=batch_id, crawl=webhook.crawl, event=encode(webhook), wait=0)


def lease_webhook(redis: RedisClient, seconds: float) -> tuple[Webhook, float] | None:
    """Takes a webhook that is due for that long. Returns it, and for how many seconds it has been queued."""
    if not (reply := redis.run("lease_webhook", lease=round(seconds * 1000))):
        return None
    webhook = decode(reply[0], Webhook)
    return webhook, (reply[1] - webhook.queued_at) / 1000


def is_trusted(redis: RedisClient, webhook: Webhook, host: str, port: int) -> bool:
    """Tells whether one of the crawl's seeds was typed with this host and port, which may then be private."""
    return Grants(redis, webhook.crawl).get(trust_grant(host, port)) is not None


def record_try(redis: RedisClient, webhook: Webhook, error: str | None, wait: float | None) -> None:
    """Records how a try went. The next is after `wait` seconds, and without those there is none."""
    wait_ms = None if wait is None else round(wait * 1000)
    redis.run("save_webhook", id=webhook.id, crawl=webhook.crawl, wait=wait_ms, error=error)


def wait_for_webhooks(redis: RedisClient, crawl_id: str | None = None, first_try_only: bool = False) -> None:
    """Waits for the tries of a crawl's webhook, or of every crawl's, that fall within WAIT_SECONDS from now."""
    queued = [each.decode().partition("-")[0] for each in redis.call("ZRANGE", keys.WEBHOOKS, 0, -1)]
    deadline = redis.now() + WAIT_SECONDS * 1000
    for each in (each for each in queued if crawl_id in (None, each)):
        while redis.now() < deadline:
            note = record.get("webhook", {}) if (record := redis.find_crawl_record(each)) else {}
            if note.get("next_try", deadline) >= deadline or (first_try_only and "error" in note):
                break
            time.sleep(0.1)
