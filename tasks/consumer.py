"""Celery's consumer, for workers and for beat."""

import logging
import time

import redis
from celery.worker.consumer import Consumer

from celeriac.crawler.events import log


class PatientConsumer(Consumer):  # type: ignore[misc]
    def on_connection_error_after_connected(self, exc: Exception) -> None:
        """A full Redis accepts each new connection, so Celery would try again with no pause."""
        super().on_connection_error_after_connected(exc)
        if isinstance(exc, redis.OutOfMemoryError):
            log("redis-unavailable", logging.WARNING, error="Redis is full; raise its maxmemory or delete a crawl")
            time.sleep(2)
