"""Finds the rate that a site allows, from its 429 and 503 answers. These are pure functions, and times are seconds.

A refusal starts a back-off: one request at a time, with a longer pause after each further refusal, until one is
answered. What the site let through since the end of the back-off before is a rate that it allows, whatever kind of
limiter it has. The crawl goes on just below that rate and speeds up, slowly at first, until it is refused again or
has no delay left.
"""

from msgspec import Struct
from msgspec.structs import replace

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 20.0
LONGEST_DELAY = 30.0
_LEAST_DELAY = 0.002
_MARGIN = 1.1
_SLOWEST_HALVING, _BACK_OFFS_TO_HALVE = 60, 12
"""A crawl that has found a limit meets it again about once in thirty answers, or less often if back-offs are long."""
ALARM, _RELIEF = 2.5, 0.07
"""The pressure at which bare 503s count as a rate limit, and how much each answer takes off it."""
_FUTILE_RISES, _LONG_BACK_OFF, _RESPITE = 5, 4, 300
"""After so many rises, bare 503s set no delay for a respite of so many answers, unless a back-off is that long."""


class Rate(Struct, frozen=True, omit_defaults=True):
    """What is known of a domain's rate limit."""

    delay: float = 0
    """The least time between starts."""
    pause: float = 0
    """During a back-off, the wait after its latest refusal."""
    began: float = 0
    refusals: int = 0
    """When the back-off began, and how many pages have been refused in it, not counting requests that went together."""
    is_outage: bool = False
    """The back-off has lasted too long for a rate limit."""
    since: float = 0
    answered: int = 0
    """When the last back-off ended, and the domain's count of answers then."""
    base: float = 0
    halving: int = 0
    """The delay that it ended with, and after how many answers that is halved."""
    pressure: float = 0
    pressure_at: int = 0
    """Rises with each refusal and falls with each answer, and the count of answers when it last rose."""
    rises: int = 0
    """How many more back-offs have lengthened the delay than shortened it. If it keeps rising, it is no help."""


def after_refusal(rate: Rate, now: float, answered: int, patience: float, is_explicit: bool, is_new: bool) -> Rate:
    """Starts or lengthens a back-off. One that has lasted for `patience` is taken for an outage.

    A refusal `is_explicit` if it says that the crawl is too fast, and `is_new` if it is a page's first.
    """
    pressure = max(0, rate.pressure - _RELIEF * (answered - rate.pressure_at)) + (ALARM if is_explicit else 1)
    rate = replace(rate, pressure=pressure, pressure_at=answered, rises=0 if is_explicit else rate.rises)
    if not rate.pause:
        # At a high rate, a whole first pause would cost as much as many pages.
        pause = max(min(FIRST_PAUSE, 3 * rate.delay or FIRST_PAUSE), rate.delay)
        return replace(rate, pause=pause, began=now, refusals=1)
    if (left := rate.began + patience - now) <= 0:
        return replace(rate, pause=FIRST_PAUSE, is_outage=True)
    pause = min(4 * rate.pause, LONGEST_PAUSE, patience / 2, max(left, FIRST_PAUSE))
    return replace(rate, pause=pause, refusals=rate.refusals + is_new)


def after_answer(rate: Rate, now: float, answered: int, first_start: float) -> Rate:
    """Ends a back-off, or speeds up. The domain has given so many answers since `first_start`."""
    run = answered - rate.answered
    if rate.is_outage:
        return Rate(since=now, answered=answered)
    if not rate.pause:
        if not rate.delay:
            return rate
        delay = rate.base * 0.5 ** ((run / rate.halving) ** 2)
        return replace(rate, delay=delay) if delay >= _LEAST_DELAY else Rate(since=rate.since, answered=rate.answered)
    if rate.rises >= _FUTILE_RISES and rate.refusals < _LONG_BACK_OFF:
        return Rate(since=rate.since, answered=rate.answered, rises=rate.rises if run < _RESPITE else 2)
    if rate.delay and rate.pressure < ALARM:  # some sites fail now and then at any pace
        return replace(rate, pause=0, refusals=0)
    allowed, lasted = (now - (rate.since or first_start)) / max(run, 1), now - rate.began
    # A crawl that had little to do has not shown what the site allows.
    base = max(min(_MARGIN * allowed, max(lasted, 2 * rate.delay), LONGEST_DELAY), _LEAST_DELAY)
    if rate.delay and rate.refusals == 1 and lasted > 2 * max(rate.pause, FIRST_PAUSE):
        base = min(base, 1.4 * rate.delay)  # much of the time was a Retry-After
    # A few answers say little, and the trouble may have been a short outage, so the first recovery can be quick.
    slowest = max(_SLOWEST_HALVING, round(_BACK_OFFS_TO_HALVE * lasted / base))
    halving = min(slowest, max(2, 2 * run, 4 * rate.halving))
    rises = max(0, rate.rises + (base > 1.1 * rate.base) - (base < rate.base))
    return Rate(base, since=now, answered=answered, base=base, halving=halving, rises=rises)
