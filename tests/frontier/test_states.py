"""Limits, the end of a crawl, and the commands that steer it."""

import pytest

from celeriac.crawler.control import catalogue
from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.batches import LeaseExpired
from celeriac.crawler.frontier.payloads import Parsed
from celeriac.crawler.request import Request
from celeriac.settings.errors import BadInput, Error, NotFound
from tests.frontier.rig import LEASE, A, B, urls


@pytest.fixture
def finishing(rig):
    """A crawl whose closing has begun."""
    job = rig.open(f"{A}/")
    job.lease().fail()
    assert job.state == ("stopping", "finished")
    return job


def test_max_pages_reserves_at_the_lease_and_refunds_what_was_no_page(rig):
    job = rig.open(*urls(A, 9), max_pages=3)
    stored, failed, _ = job.lease_all()
    stored.store()
    assert job.lease() is None
    failed.fail()
    assert len(job.drain()) == 1
    rig.after(LEASE)
    assert len(job.drain()) == 1
    assert (job.state, job.status().pages, job.status().queued) == (("stopping", "max-pages"), 3, 5)


def test_a_limit_that_cut_nothing_off_is_not_the_reason(rig):
    job = rig.open(*urls(A, 2), max_pages=2)
    job.drain()
    assert job.state == ("stopping", "finished")


def test_max_requests_counts_retries_and_still_stores_what_was_fetched(rig):
    job = rig.open(*urls(A, 9), max_requests=3)
    job.lease().again()
    for flight in job.lease_all():
        flight.store()
    job.close()
    assert (job.state, job.status().pages) == (("stopped", "max-requests"), 2)
    job.resume()
    assert job.state == ("stopped", "max-requests")


def test_max_in_flight_holds_over_all_domains(rig):
    job = rig.open(*urls(A, 3), *urls(B, 3), max_in_flight=2)
    first, _ = job.lease_all()
    first.land()
    assert len(job.lease_all()) == 1


def test_max_time_stops_a_crawl_that_only_waits_and_resume_gives_it_as_long_again(rig):
    job = rig.open(*urls(A, 3), max_time=5, delay=60)
    job.drain()
    rig.after(5)
    job.close()
    assert job.state == ("stopped", "max-time")
    job.resume()
    rig.after(4)
    assert job.state == "running"


def test_an_empty_queue_is_not_the_end_while_a_page_is_uncommitted_or_waits_for_a_retry(rig):
    job = rig.open(f"{A}/")
    flight = job.lease().land()
    rig.after(3600)
    assert (job.state, job.status().queued) == ("running", 0)
    flight.store(f"{B}/")
    job.lease().again(wait=60)
    assert job.state == "running"
    rig.after(60)
    job.drain()
    assert job.state == ("stopping", "finished")


@pytest.mark.parametrize("stage", ["open", "close"])
def test_opening_and_closing_survive_their_workers_death_and_end_once(rig, stage):
    job = rig.start(f"{A}/")
    if stage == "close":
        job.open()
        job.drain()
    dead = job.hold(stage)
    assert rig.after(LEASE)["messages"] == [{"stage": stage, "batch": dead.id}]
    before = job.state
    dead.close("late")
    assert (job.state, job.status().error, job.hold(stage).state.faults) == (before, None, 1)


def test_a_crawl_goes_through_all_five_states_and_each_command_can_be_repeated(rig):
    job = rig.open(persistent=True)
    assert job.state == "idle"
    job.add(*urls(A, 3))
    assert job.state == "running"
    job.open()
    flight = job.lease()
    for command, state in [("pause", "paused"), ("resume", "running"), ("stop", ("stopping", "requested"))]:
        for _ in range(2):
            getattr(job, command)()
            assert job.state == state
    assert job.lease() is None
    flight.store()
    job.close()
    for command in (job.stop, job.pause):
        command()
        assert job.state == ("stopped", "requested")
    job.resume()
    assert (job.drain(), job.state, job.status().finished_at) == (urls(A, 3)[1:], "idle", None)


def test_a_paused_crawl_commits_what_it_has_and_does_not_end(rig):
    job = rig.open(f"{A}/")
    flight = job.lease()
    job.pause()
    flight.store()
    assert (job.state, job.status().pages) == ("paused", 1)
    job.resume()
    assert job.state == ("stopping", "finished")


def test_seeds_that_come_during_the_opening_are_not_lost(rig):
    job = rig.start(f"{A}/")
    batch = job.hold("open")
    job.add(f"{B}/")
    job.commit(batch, [], inbox_read=1)
    job.open()
    assert job.drain() == [f"{B}/"]


def test_with_no_worker_a_stop_is_done_at_once_and_loses_nothing(rig):
    job = rig.open(*urls(A, 2))
    job.lease().land()
    rig.dismiss()
    job.stop()
    assert (job.state, job.status().queued) == (("stopped", "requested"), 2)


def test_a_stopped_crawl_refuses_seeds_and_a_finished_one_stays_so(finishing):
    finishing.close()
    with pytest.raises(Error, match="has stopped"):
        finishing.add(f"{B}/")
    finishing.resume()
    assert finishing.state == ("stopped", "finished")


@pytest.mark.parametrize("work", [lambda job: job.add(f"{B}/"), lambda job: job.retry()], ids=["add", "retry"])
@pytest.mark.parametrize(
    ("commands", "state"),
    [([], "running"), (["pause"], "paused"), (["pause", "resume"], "running"), (["stop"], ("stopped", "requested"))],
)
def test_work_that_comes_while_a_crawl_closes_is_kept_and_the_last_command_wins(finishing, work, commands, state):
    closing = finishing.hold("close")
    work(finishing)
    for command in commands:
        getattr(finishing, command)()
    if not closing.is_called_off():
        closing.close(None)
    assert finishing.state == state
    finishing.resume()
    if "job" in finishing.record:
        finishing.open()
    assert len(finishing.drain()) == 1


def test_seeds_that_came_while_it_closed_survive_the_loss_of_the_whole_fleet(rig, finishing):
    finishing.add(f"{B}/")
    rig.dismiss()
    rig.store.run("recover", crawl=finishing.id)
    finishing.open()
    assert finishing.drain() == [f"{B}/"]


def test_a_crawl_that_was_resumed_while_it_closed_takes_seeds(rig):
    job = rig.open(persistent=True)
    job.stop()
    job.resume()
    job.add(f"{A}/")
    job.close()
    job.open()
    assert job.drain() == [f"{A}/"]


def test_seeds_that_keep_calling_the_end_off_do_not_put_max_time_back(rig):
    job = rig.open(f"{A}/", max_time=5)
    job.drain()
    rig.wait(4)
    job.add(f"{B}/")
    job.close()
    job.open()
    rig.after(1)
    assert job.state == ("stopping", "max-time")


def test_retry_queues_the_failures_of_one_reason_once_as_they_were(rig):
    job = rig.open(Request(f"{A}/0", callback="product", meta={"k": 1}), f"{A}/1")
    job.lease().again()
    job.lease().fail("timeout")
    job.lease().fail("dns")
    job.close()
    assert (job.retry("timeout"), job.retry("timeout")) == (1, 0)
    (flight,) = job.lease_all()
    assert (flight.entry.request.callback, flight.entry.request.meta, flight.entry.attempts) == ("product", {"k": 1}, 0)
    assert job.status().failed == {"dns": 1}
    with pytest.raises(BadInput, match="timeout"):
        job.retry("timeuot")


def test_the_same_name_resumes_an_unfinished_crawl_and_replaces_a_spent_one(rig):
    first = rig.open(*urls(A, 3), name="n", max_pages=1)
    assert rig.start(f"{B}/", name="n", max_pages=2).id == first.id
    first.open()
    assert len(first.drain()) == 2
    first.close()
    second = rig.start(f"{A}/", name="n")
    assert catalogue.find(rig.store, "n").id == second.id != first.id
    second.delete()
    assert catalogue.find(rig.store, "n").id == first.id


def test_a_refused_start_leaves_the_unfinished_crawl_as_it_was(rig):
    job = rig.start(f"{A}/", name="n")
    before = job.record
    with pytest.raises(BadInput, match="--restart"):
        rig.start(f"{B}/", name="n", scope="any")
    with pytest.raises(BadInput, match="unfinished"):
        rig.start(f"{B}/", name="n", if_exists="error")
    with pytest.raises(BadInput, match="nothing to crawl"):
        rig.start(name="n", if_exists="restart")
    assert job.record == before
    assert rig.start(f"{A}/", name="n", scope="any", if_exists="restart").id != job.id
    assert job.state == ("stopped", "requested")


def test_a_crawl_that_failed_to_open_may_resume_with_other_options(rig):
    job = rig.start(f"{A}/", name="n")
    job.hold("open").put_back(0, "a bad option", fatal=True)
    assert rig.start(name="n", scope="any").id == job.id
    assert job.state == "running"


def test_delete_takes_all_with_it_and_a_late_worker_brings_nothing_back(rig):
    before = set(rig.redis.keys())
    job = rig.open(*urls(A, 9))
    parsing, fetching = job.lease().land().hold("parse"), job.lease()
    assert rig.tickets()
    for _ in range(2):
        job.delete()
    fetching.land()
    with pytest.raises(LeaseExpired):
        parsing.advance(Parsed())
    with pytest.raises(NotFound):
        job.status()
    assert set(rig.redis.keys()) - before == {f"{keys.GATE}a.example".encode()}
    assert len(rig.open(*urls(A, 9)).lease_all()) == 4
