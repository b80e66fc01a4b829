"""The item log loses nothing that a subscriber has yet to read, and says so when it has been trimmed."""

import pytest

from celeriac.crawler.frontier.log import CURSOR_LIFE, Position, Subscriber
from celeriac.settings.errors import Trimmed
from tests.frontier.rig import A, urls


def fill(job):
    """Stores pages of two items, and about 2 KB, until the crawl waits or ends."""
    for flight in iter(job.lease, None):
        page = int(flight.url.rpartition("/")[2])
        flight.store(items=[{"n": 2 * page + n, "text": "x" * 500} for n in range(2)])
    return job.status().pages


def subscribe(rig, job, name):
    subscriber = Subscriber(rig.store, job.id, name, Position())
    subscriber.save()
    return subscriber


def catch_up(subscriber):
    subscriber.position = subscriber.read()[-1].end
    subscriber.save()


@pytest.fixture
def job(rig):
    return rig.open(*urls(A, 10), log_budget=5000)


def test_reading_goes_on_from_any_cursor_even_inside_a_commit(rig):
    job = rig.open(*urls(A, 3))
    fill(job)
    job.close()
    for after in range(8):
        assert [item["n"] for item in job.items(after=after)] == list(range(after, 6))


def test_with_no_subscriber_nothing_is_trimmed_and_the_crawl_says_why_it_waits(job):
    assert (fill(job), job.status().waiting_on) == (3, "log-full")
    assert next(job.items(follow=False))["n"] == 0


def test_the_slowest_subscriber_holds_the_log(rig, job):
    fast, slow = subscribe(rig, job, "fast"), subscribe(rig, job, "slow")
    fill(job)
    catch_up(fast)
    assert fill(job) == 3
    catch_up(slow)
    assert fill(job) == 6


@pytest.mark.parametrize("leaves", [True, False])
def test_a_subscriber_that_left_or_fell_silent_holds_nothing_and_is_told_what_it_missed(rig, job, leaves):
    gone = subscribe(rig, job, "gone")
    rig.wait(CURSOR_LIFE - 1)
    reader = subscribe(rig, job, "reader")
    fill(job)
    catch_up(reader)
    gone.leave() if leaves else rig.after(1)
    assert fill(job) == 6
    with pytest.raises(Trimmed, match="first 6 items"):
        gone.read()


def test_a_reader_keeps_a_crawl_going_within_the_budget_and_misses_nothing(rig, job):
    read = []
    while job.state == "running":
        fill(job)
        read += [item["n"] for item in job.items(after=len(read), follow=False)]
        assert rig.redis.xlen(job.key("log")) <= 3
    assert read == list(range(20))
    with pytest.raises(Trimmed):
        next(job.items(follow=False))


def test_a_database_output_counts_as_a_subscriber(rig, tmp_path):
    job = rig.open(*urls(A, 10), log_budget=5000, output=[f"sqlite:///{tmp_path}/items.db"])
    assert (fill(job), rig.redis.xlen(job.key("log"))) == (10, 2)


def test_a_larger_budget_on_resume_ends_the_wait(rig, job):
    fill(job)
    rig.start(name=job.name, log_budget="1GiB")
    assert fill(job) == 10
