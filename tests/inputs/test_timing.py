from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from celeriac import BadInput
from celeriac.crawler.common.clock import timestamp
from celeriac.settings.timing import MAX_LINE, Timing

HOUR = 3_600_000


def at(text):
    return int(datetime.fromisoformat(text + "Z").timestamp() * 1000)


@pytest.mark.parametrize("schedule", ["6h", " 6 H ", "360m", "21600", 21600, 21600.0, timedelta(hours=6)])
def test_an_interval_is_first_due_at_once_and_does_not_drift(schedule):
    timing = Timing.check({"schedule": schedule})
    assert timing.first_due(1000) == 1000
    assert timing.next_due(1000, 1400) == 1000 + 6 * HOUR


@pytest.mark.parametrize("late", [5 * HOUR, 6 * HOUR - 1, 600 * HOUR - 1])
def test_after_an_outage_an_interval_counts_from_the_late_start(late):
    assert Timing.check({"schedule": "6h"}).next_due(0, late) == late + 6 * HOUR


@pytest.mark.parametrize(
    ("line", "zone", "now", "then"),
    [
        ("30 3 * * *", None, "2027-01-01T00:00", ["01-01T03:30", "01-02T03:30"]),
        (" 30\t3  * * mon-FRI\n", "Europe/Berlin", "2027-01-01T00:00", ["01-01T02:30", "01-04T02:30"]),
        ("@Daily", "Asia/Kolkata", "2027-01-01T00:00", ["01-01T18:30", "01-02T18:30"]),
        ("0 0 13 * 5", "UTC", "2027-01-07T00:00", ["01-08T00:00", "01-13T00:00", "01-15T00:00"]),
        # The clocks skip 02:30 in March, and show it twice in October.
        ("30 2 * * *", "Europe/Berlin", "2027-03-27T12:00", ["03-28T01:00", "03-29T00:30"]),
        ("30 2 * * *", "Europe/Berlin", "2027-10-30T12:00", ["10-31T00:30", "11-01T01:30"]),
        ("30 2 * * *", "Europe/Berlin", "2027-10-31T01:15", ["11-01T01:30"]),
        ("30 * * * *", "Europe/Berlin", "2027-10-31T00:00", ["10-31T00:30", "10-31T01:30", "10-31T02:30"]),
    ],
)
def test_a_cron_line_is_due_by_its_zones_clock(line, zone, now, then):
    timing = Timing.check({"schedule": line, "timezone": zone})
    due = timing.first_due(at(now))
    for expected in then:
        assert timestamp(due) == f"2027-{expected}:00.000Z"
        due = timing.next_due(due, due + 300)


@given(
    st.sampled_from(["* * * * *", "30 2 * * *", "*/20 1-3 * * *"]),
    st.sampled_from([at("2027-03-28T01:00"), at("2027-10-31T01:00")]),
    st.integers(-3 * HOUR, 3 * HOUR),
)
def test_the_next_time_is_always_to_come(line, change, offset):
    now = change + offset
    assert now < Timing.check({"schedule": line, "timezone": "Europe/Berlin"}).next_due(0, now) <= now + 25 * HOUR


@pytest.mark.parametrize(
    ("schedule", "zone", "said"),
    [
        ("daily", None, "neither a duration"),
        ("", None, "neither a duration"),
        ("-1h", None, "neither a duration"),
        ("0 0 3 * * *", None, "five fields"),
        ("0", None, "shortest interval"),
        ("61 * * * *", None, "bad minute"),
        ("0 0 31 2 *", None, "bad day-of-month"),
        ("0 0 */30 2 1#2", None, "never due"),
        ("1," * MAX_LINE + "1 * * * *", None, "longer than"),
        (True, None, "valid string"),
        ("@daily", "Europe/Berln", "did you mean 'Europe/Berlin'"),
        ("@daily", "Europe", "no time zone"),
        ("@daily", "../UTC", "no time zone"),
        ("@daily", " ", "no time zone"),
        ("6h", "UTC", "needs a schedule that is a cron line"),
        (None, "UTC", "needs a schedule"),
    ],
)
def test_a_wrong_timing_is_named(schedule, zone, said):
    with pytest.raises(BadInput, match=said):
        Timing.check({"schedule": schedule, "timezone": zone})
