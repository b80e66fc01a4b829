"""Keeps two processes from saving or restoring the same name at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis.exceptions import RedisError

from ..frontier import keys
from ..frontier.client import RedisClient

LIFE = 10
"""Seconds for which the lock outlives a holder that was killed."""


@contextmanager
def locked(redis: RedisClient, name: str, wait: float = 0) -> Iterator[bool]:
    """Takes the name's lock, waiting up to `wait` seconds, and yields whether it got it."""
    key = redis.placed(keys.TICK + f"checkpoint {name}")
    with redis.reporting():
        lock = redis.raw.lock(key, LIFE, blocking_timeout=wait, thread_local=False)
        is_held = lock.acquire()
    if not is_held:
        yield False
        return
    ended = threading.Event()

    # In a thread, since an upload is one call that may take any time.
    def renew() -> None:
        while not ended.wait(LIFE / 5):
            with suppress(RedisError):
                lock.reacquire()

    threading.Thread(target=renew, name="celeriac-checkpoint-lock", daemon=True).start()
    try:
        yield True
    finally:
        ended.set()
        with suppress(RedisError):
            lock.release()
