"""Saves, lists and removes schedules. A schedule is a crawl's name, options and seeds, and when to start it."""

from dataclasses import dataclass

from ...settings.errors import BadInput, NotFound, near_miss
from ...settings.timing import Timing
from ...settings.values import looks_like_months
from ..common.clock import timestamp
from ..fetching.registry import check_browser_options
from ..frontier import keys, memory
from ..frontier.client import RedisClient
from ..frontier.options import StoredOptions
from ..frontier.packing import Record, decode, encode
from .catalogue import latest_id
from .starting import check_has_work


@dataclass(frozen=True)
class Schedule:
    """A saved crawl that beat starts whenever it is due."""

    name: str
    schedule: str
    """A duration or a cron line."""
    timezone: str | None
    next_at: str
    last_crawl: str | None
    """The id of the name's latest crawl."""
    tenant: str | None
    problem: str | None
    """Why no crawl was started when one was last due."""


class ScheduleRecord(Record):
    schedule: str
    timezone: str | None = None
    tenant: str | None = None
    problem: str | None = None


def _read(redis: RedisClient, name: str) -> tuple[ScheduleRecord, int] | None:
    """Returns a schedule's record and when it is due, if there is such a schedule."""
    packed, due = redis.call("HGET", keys.SCHEDULES, name), redis.call("ZSCORE", keys.TIMETABLE, name)
    return (decode(packed, ScheduleRecord), int(due)) if packed and due is not None else None


def _shown(redis: RedisClient, name: str, record: ScheduleRecord, due: int) -> Schedule:
    last = latest_id(redis, name)
    return Schedule(name, record.schedule, record.timezone, timestamp(due), last, record.tenant, record.problem)


def save_schedule(
    redis: RedisClient, name: str, timing: Timing, options: StoredOptions, seeds: list[bytes]
) -> Schedule:
    """Saves a schedule in place of any other of its name. `seeds` are the inbox's chunks."""
    check_has_work(options, seeds)
    if not options.given.get("spider"):  # or its options may add what is missing
        (spec := options.spec()).check_needs()
        check_browser_options(spec)
    if looks_like_months(timing.schedule):
        raise BadInput(f"schedule: {timing.schedule} could be minutes or months; write a small m, or 30d or @monthly")
    redis.check_server()
    memory.check_room(redis, sum(map(len, seeds)))
    record = ScheduleRecord(str(timing.schedule), timing.timezone, options.given.get("tenant"))
    old = _read(redis, name)
    # A program may save its schedules each time it starts, which must neither add a crawl nor put one off.
    is_same = old and (old[0].schedule, old[0].timezone) == (record.schedule, record.timezone)
    due = old[1] if old and is_same else timing.first_due(redis.now())
    redis.together(
        ("UNLINK", keys.SCHEDULE + name),
        *(("RPUSH", keys.SCHEDULE + name, part) for part in (options.fields()["options"], *seeds)),
        ("HSET", keys.SCHEDULES, name, encode(record)),
        ("ZADD", keys.TIMETABLE, "NX" if is_same else "CH", str(due), name),
    )
    return _shown(redis, name, record, due)


def list_schedules(redis: RedisClient) -> list[Schedule]:
    """Returns every schedule, in order of name."""
    return [_shown(redis, name, *found) for name in _names(redis) if (found := _read(redis, name))]


def _names(redis: RedisClient) -> list[str]:
    return sorted(name.decode() for name in redis.call("HKEYS", keys.SCHEDULES))


def remove_schedule(redis: RedisClient, name: str) -> None:
    """Removes a schedule, or raises NotFound. A crawl that it has started goes on."""
    # Not in one script, which a full Redis would refuse. Beat looks only at the timetable, so that goes first.
    redis.call("ZREM", keys.TIMETABLE, name)
    redis.call("UNLINK", keys.SCHEDULE + name)
    if not redis.call("HDEL", keys.SCHEDULES, name):
        raise NotFound(f"there is no schedule {name!r}{near_miss(name, _names(redis))}")


def has_beat(redis: RedisClient) -> bool:
    """Tells whether a beat has lately looked at the schedules. Without one, none of them starts."""
    return bool(redis.call("EXISTS", keys.BEAT_SEEN))
