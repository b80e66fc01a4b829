"""One lease may cover several requests to a fast domain, and one slot may serve several queues."""

import pytest

from celeriac.crawler.frontier.batches import FetchBatch
from celeriac.crawler.frontier.entries import Entry
from celeriac.crawler.frontier.leases import Report, Ticket
from tests.frontier.rig import LEASE, A, B, urls


def proven(rig, responses=200, **options):
    job = rig.open(*urls(A, 100), **options)
    flight = job.lease().land(sent_ago=0)
    job.commit(flight.to_store(), [flight.outcome(page=True)], domains={"a.example": {"responses": responses}})
    rig.wait(2)
    return job


def slot(job, domain="", pinned=False):
    return FetchBatch(job.store, Ticket(job.id, domain, "0"), pinned)


def test_a_streak_is_the_next_entries_and_what_is_unused_keeps_its_place(rig):
    job = proven(rig)
    lease = (batch := slot(job)).lease(Report(), more=5)
    assert list(map(Entry.url_of, [lease.entry, *lease.streak])) == urls(A, 7)[1:]
    after = batch.lease(Report(serial=lease.serial, health="up", unused=3))
    assert (Entry.url_of(after.entry), after.index) == (f"{A}/4", 4)
    assert (job.record["requests"], job.status().in_flight) == (5, 1)


@pytest.mark.parametrize("options", [{"delay": 1}, {"responses": 31}, {"max_pages": 2}, {"max_requests": 50}], ids=str)
def test_no_streak_passes_a_delay_or_a_budget_or_goes_to_an_unproven_domain(rig, options):
    assert slot(proven(rig, **options)).lease(Report(), more=5).streak == []


def test_no_streak_takes_another_crawls_turn(rig):
    job = proven(rig)
    rig.open(*urls(A, 5)).lease()
    assert slot(job).lease(Report(), more=5).streak == []


def test_a_dead_workers_streak_is_fetched_once_more(rig):
    job = proven(rig)
    slot(job).lease(Report(), more=5)
    rig.after(LEASE)
    rig.after(3)
    assert sorted(job.drain()) == sorted(urls(A, 100)[1:])


def test_a_slot_roams_to_other_queues_but_not_to_a_pinned_one(rig):
    rig.staff(max_queues=5, pinned=["b.example"])
    job = rig.open(f"{A}/", f"{B}/", "http://c.example/")
    batch = slot(job, "a.example")
    report = Report(serial=batch.lease(Report()).serial, health="up")
    assert batch.lease(report) is None
    assert batch.lease(Report(), roams=True).domain == "c.example"
    assert batch.lease(Report(), roams=True) is None


@pytest.mark.parametrize(("wait", "length"), [(2, 0), (62, 5)])
def test_streaks_come_back_a_while_after_a_retry_after(rig, wait, length):
    job = proven(rig)
    job.lease().land(quiet=1000)
    rig.wait(wait)
    assert len(slot(job).lease(Report(), more=5).streak) == length
