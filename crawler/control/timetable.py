"""Starts the crawls whose schedules are due.

Several beats may do so at once, and any may be killed, with no lock. A crawl is made only if its name's latest is still
the one that was seen before the schedule was read, and a crawl that has started since the due time counts as its run.
"""

import logging
from contextlib import suppress

from ...settings.errors import Error, Unavailable
from ...settings.timing import Timing
from ..common.clock import timestamp
from ..common.exceptions import describe
from ..common.log import log
from ..frontier import keys
from ..frontier.client import RedisClient
from ..frontier.options import StoredOptions
from ..frontier.packing import decode, encode, unpack
from .catalogue import latest_id
from .schedules import ScheduleRecord
from .starting import create

_BEAT_SEEN_SECONDS = 15
_PUT_OFF_MS = 10_000


def start_due_crawls(redis: RedisClient) -> None:
    """Deals with every schedule that is due. Raises Unavailable if Redis is down, which leaves them due."""
    with suppress(Unavailable):  # a full Redis refuses it, and the schedules must still say so
        redis.call("SET", keys.BEAT_SEEN, 1, "EX", _BEAT_SEEN_SECONDS)
    for name in redis.call("ZRANGE", keys.TIMETABLE, "-inf", redis.now(), "BYSCORE"):
        _run(redis, name.decode())


def _run(redis: RedisClient, name: str) -> None:
    previous = latest_id(redis, name)
    last = redis.find_crawl_record(previous) if previous else None
    packed, due = redis.call("HGET", keys.SCHEDULES, name), redis.call("ZSCORE", keys.TIMETABLE, name)
    if not packed or due is None or (due := int(due)) > (now := redis.now()):
        return
    record, problem = decode(packed, ScheduleRecord), None
    try:
        timing = Timing.check({"schedule": record.schedule, "timezone": record.timezone})
        has_run = last is not None and last["started"] >= due
        next_due = timing.next_due(due, last["started"] if last and has_run else now)
        if last and not has_run and last["state"] != "stopped":
            problem = f"left out at {timestamp(due)}, when the last crawl was still {last['state']}"
        elif not has_run and not _start(redis, name, previous):
            return
    except Exception as error:  # such as a full Redis, which must hold up no other schedule
        said = str(error) if isinstance(error, Error) else describe(error)
        problem, next_due = f"could not start at {timestamp(now)}: {said}", now + _PUT_OFF_MS
        # If Redis is merely down, this raises. The due time then stays, in case the crawl was made after all.
        if latest_id(redis, name) != previous:
            return
    new = encode(unpack(packed) | {"problem": problem})
    if redis.run("advance_schedule", name=name, due=due, old=packed, next_due=next_due, new=new) and problem:
        log("schedule-missed", logging.WARNING, crawl=name, reason=problem)


def _start(redis: RedisClient, name: str, previous: str | None) -> bool:
    """Returns False if the name has got another crawl meanwhile, or has lost its schedule."""
    parts = redis.call("LRANGE", keys.SCHEDULE + name, 0, -1)
    crawl = create(redis, name, previous, StoredOptions.from_json(parts[0]), parts[1:]) if parts else None
    if crawl:
        log("schedule-started", crawl=name, id=crawl.id)
    return crawl is not None
