"""Whenever a worker dies, stalls or repeats itself, each URL ends once and each item is stored once."""

import pytest

from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.batches import Batch, LeaseExpired
from celeriac.crawler.frontier.leases import Report
from celeriac.crawler.frontier.payloads import Parsed
from celeriac.settings.errors import Error
from tests.frontier.rig import LEASE, A, B, fetched, urls


def stages(orders):
    return [message["stage"] for message in orders["messages"]]


def test_a_dead_workers_urls_go_back_to_the_frontier(rig):
    job = rig.open(*urls(A, 2))
    flight = job.lease()
    flight.batch.lease(Report(serial=flight.lease.serial))
    assert not rig.after(LEASE - 0.1)["lapsed"]
    assert rig.after(0.1)["lapsed"] == [{"crawl": job.name, "stage": "fetch"}]
    assert (job.status().in_flight, job.status().queued) == (0, 2)
    rig.after(3)
    assert job.drain() == urls(A, 2)


def test_only_its_owner_can_renew_a_lease(rig):
    job = rig.open(*urls(A, 2))
    kept, lost = job.lease_all()
    rig.wait(LEASE - 1)
    rig.store.run("renew", batches={kept.batch.id: kept.batch.owner, lost.batch.id: "another"})
    rig.after(2)
    assert kept.land().parse_id
    assert not lost.land().parse_id


def test_a_thawed_worker_can_neither_lease_nor_hand_on(rig):
    job = rig.open(*urls(A, 2))
    frozen = job.lease()
    rig.after(LEASE)
    assert frozen.batch.lease(Report()) is None
    assert frozen.land().parse_id is None
    assert (job.status().queued, rig.redis.keys(keys.DATA + "*")) == (2, [])


def test_a_stale_or_repeated_commit_does_nothing(rig):
    job = rig.open(f"{A}/", persistent=True)
    flight = job.lease()
    stale = flight.to_store()
    assert stages(rig.after(LEASE)) == ["store"]
    fresh = flight.hold("store")
    with pytest.raises(LeaseExpired):
        job.commit(stale, [flight.outcome(page=True)], job.found([f"{B}/"]), [{"by": "stale"}])
    job.commit(fresh, [flight.outcome(page=True)], items=[{"by": "fresh"}])
    with pytest.raises(LeaseExpired):
        job.commit(fresh, [flight.outcome(page=True)], items=[{"by": "fresh"}])
    assert list(job.items(follow=False)) == [{"by": "fresh"}]
    assert (job.state, job.status().pages) == ("idle", 1)


def test_a_commit_that_lacks_an_outcome_is_refused_whole(rig):
    job = rig.open(f"{A}/")
    with pytest.raises(Error, match="0 outcomes for a batch of 1"):
        job.commit(job.lease().to_store(), [], job.found([f"{B}/"]), [{"n": 1}])
    assert (list(job.items(follow=False)), job.status().queued) == ([], 0)


def test_a_message_delivered_twice_is_held_once(rig):
    flight = rig.open(f"{A}/").lease().land()
    assert flight.hold("store") is None
    first = flight.hold("parse")
    assert flight.hold("parse") is None
    first.advance(Parsed())
    assert flight.hold("parse") is None


def test_a_lost_message_is_sent_again_and_is_nobodys_fault(rig):
    flight = rig.open(f"{A}/").lease().land()
    orders = rig.after(5)
    assert (stages(orders), orders["lapsed"]) == (["parse"], [])
    batch = flight.hold("parse")
    assert (batch.state.faults, batch.load_fetched()) == (0, [*fetched(1).values()])


def test_a_lease_whose_reply_was_lost_loses_no_url_and_counts_no_report_twice(rig):
    job = rig.open(*urls(A, 3), breaker_threshold=2)
    flight = job.lease()
    report = Report(serial=flight.lease.serial, health="down")
    flight.batch.lease(report)
    assert flight.batch.lease(report)
    assert job.status().in_flight == 1
    flight.batch.hand_on({}, Report())
    assert job.drain() == urls(A, 3)


def test_finished_pages_can_go_on_while_a_slow_request_keeps_the_slot(rig):
    job = rig.open(*urls(A, 2))
    flight = job.lease()
    flight.batch.lease(Report(serial=flight.lease.serial))
    flight.parse_id = flight.batch.hand_on(fetched(1), None)
    assert flight.batch.hand_on(fetched(1), None) is None
    assert "parse" in stages(rig.dispatch())
    flight.store()
    assert (job.state, job.status().in_flight) == ("running", 1)


def test_a_url_that_keeps_killing_fetchers_is_given_up(rig):
    job = rig.open(f"{A}/")
    for _ in range(4):
        assert job.lease().lease.verdict is None
        rig.after(LEASE)
        rig.after(3)
    assert job.lease().lease.verdict.reason == "worker-lost"


def test_only_the_page_that_keeps_killing_parsers_is_given_up(rig):
    job = rig.open(*urls(A, 3))
    flight = job.lease()
    for _ in range(2):
        flight.batch.lease(Report())
    batch_id = flight.batch.hand_on(fetched(1, 2, 3), Report())
    for _ in range(3):
        turns = Batch.take(rig.store, batch_id, "parse").in_turn("abc")
        assert [next(turns), next(turns)] == ["a", "b"]
        turns.close()
        rig.after(LEASE)
    assert list(map(Batch.take(rig.store, batch_id, "parse").is_deadly, range(3))) == [False, True, False]


def test_pages_that_redis_lost_are_fetched_again(rig):
    job = rig.open(f"{A}/")
    flight = job.lease().land()
    rig.redis.delete(keys.DATA + flight.parse_id)
    assert flight.hold("parse") is None
    assert job.drain() == [f"{A}/"]


def test_results_that_redis_lost_are_parsed_again(rig):
    batch = rig.open(f"{A}/").lease().land().hold("parse")
    assert not rig.store.run("advance", batch=batch.id, owner=batch.owner)
    assert stages(rig.dispatch()) == ["parse"]


def test_recovery_keeps_fetched_pages_and_requeues_the_rest(rig):
    job = rig.open(*urls(A, 2))
    fetched, _ = job.lease_all()
    fetched.land().hold("parse")
    rig.store.run("recover", crawl=job.id)
    assert fetched.hold("parse").load_fetched()
    assert job.drain() == [f"{A}/1"]


def test_an_outage_shows_until_the_batch_that_met_it_is_through(rig):
    job = rig.open(*urls(A, 2))
    unlucky, lucky = job.lease_all()
    unlucky.land().hold("parse").put_back(2, "the database is down")
    lucky.store()
    assert job.status().error == "the database is down"
    assert (stages(rig.after(1.9)), stages(rig.after(0.1))) == ([], ["parse"])
    unlucky.store()
    assert job.status().error is None
    job.hold("close").put_back(0, "the broker is down")
    job.close()
    assert (job.state, job.status().error) == (("stopped", "finished"), None)


def test_a_fatal_error_stops_the_crawl_and_keeps_its_urls(rig):
    job = rig.open(f"{A}/")
    job.lease().to_store().put_back(0, "no such table", fatal=True)
    job.close()
    assert (job.state, job.status().error) == (("stopped", "error"), "no such table")
    job.resume()
    assert (job.status().error, job.drain()) == (None, [f"{A}/"])
