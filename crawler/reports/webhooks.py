"""The warning that a stopped crawl's webhook has not arrived."""

from collections.abc import Iterator

from ..common.clock import timestamp
from ..features.warnings import CrawlWarning
from ..frontier.client import RedisClient
from ..frontier.crawl_record import CrawlRecord

_OVERDUE_MS = 15_000


def webhook_warnings(redis: RedisClient, record: CrawlRecord) -> Iterator[CrawlWarning]:
    note = record.get("webhook", {}) if record["state"] == "stopped" else {}
    error, next_try = note.get("error"), note.get("next_try")
    if error and next_try:
        detail = f"it has not arrived: {error}; a worker tries again from {timestamp(next_try)}"
    elif error:
        detail = f"it never arrived, and was given up: {error}"
    elif next_try and redis.now() > next_try + _OVERDUE_MS:
        detail = "it has not arrived, since no worker has sent it; start one"
    else:
        return
    yield CrawlWarning("webhook", None, detail)
