"""When a schedule's crawls are due: at an interval, or by a cron line in a time zone."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, TypeAdapter, ValidationError, ValidationInfo, field_validator

from .errors import near_miss
from .model import Flag, Options
from .spec import WHERE
from .values import Seconds

MIN_INTERVAL = 1
MAX_LINE = 500
_ON_TIME = 60_000
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def _as_text(value: Any) -> Any:
    value = value.total_seconds() if isinstance(value, timedelta) else value
    return f"{value:.15g}s" if type(value) in (int, float) else value


def _interval(schedule: str) -> float | None:
    """Returns the seconds of a schedule that is a duration."""
    try:
        return TypeAdapter[float](Seconds).validate_python(schedule)
    except ValidationError:
        return None


def _cron_times(line: str, after: datetime) -> Iterator[datetime]:
    from cronsim import CronSim, CronSimError

    try:
        return CronSim(_NICKNAMES.get(line.lower(), line), after)
    except CronSimError as error:
        raise ValueError(f"{line!r} is no cron line: {str(error).lower()}") from None


def _schedule(typed: str) -> str:
    text = " ".join(typed.split())
    if len(text) > MAX_LINE:
        raise ValueError(f"it is longer than {MAX_LINE} characters")
    if (seconds := _interval(text)) is not None:
        if seconds < MIN_INTERVAL:
            raise ValueError(f"the shortest interval is {MIN_INTERVAL}s")
    # A sixth field means seconds to some programs and the year to others.
    elif len(text.split()) != 5 and text.lower() not in _NICKNAMES:
        raise ValueError(f"{text!r:.80} is neither a duration such as 6h nor a cron line of five fields, '30 3 * * *'")
    elif next(_cron_times(text, datetime.now(UTC)), None) is None:
        raise ValueError(f"{text!r} is never due")
    return text


def _zone(name: str | None) -> tzinfo:
    from zoneinfo import ZoneInfo, available_timezones

    try:
        return UTC if name is None else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = near_miss(str(name)[:80], available_timezones()) or "; write one such as Europe/Berlin"
        raise ValueError(f"{name!r:.80} is no time zone{hint}") from None


class Timing(Options):
    schedule: Annotated[
        Annotated[str, BeforeValidator(_as_text), AfterValidator(_schedule)] | None,
        Flag(WHERE, "WHEN", "Save the crawl for beat to start: at an interval such as 6h, or by a cron line."),
    ] = None
    timezone: Annotated[
        str | None, Flag(WHERE, "ZONE", "The time zone of the cron line, such as Europe/Berlin: UTC unless given.")
    ] = None

    @field_validator("timezone")
    @classmethod
    def _has_a_cron_line(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name is None:
            return None
        _zone(name.strip())
        if not (schedule := info.data.get("schedule")) or _interval(schedule):
            raise ValueError("it needs a schedule that is a cron line")
        return name.strip()

    def first_due(self, now: int) -> int:
        """Returns when a schedule that is saved `now` is first due. Times are in milliseconds."""
        return now if _interval(str(self.schedule)) else self.next_due(now, now)

    def next_due(self, due: int, now: int) -> int:
        """Returns the due time that follows `due`, which was dealt with `now`. Those in between are left out."""
        if seconds := _interval(str(self.schedule)):
            interval = round(seconds * 1000)
            # An interval does not drift. After a late start it counts from there, so that no two crawls come close.
            return (due if now - due <= min(interval / 2, _ON_TIME) else now) + interval
        times = _cron_times(str(self.schedule), datetime.fromtimestamp(now // 1000, _zone(self.timezone)))
        # In the hour that the clocks repeat, the next time on the clock may have passed already.
        return next(at for time in times if (at := round(time.timestamp() * 1000)) > now)
