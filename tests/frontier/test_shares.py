"""Slots are shared between tenants and then between their crawls, in every stage."""

from collections import Counter

import pytest

from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.leases import Report, Ticket
from celeriac.crawler.frontier.payloads import Parsed
from tests.frontier.rig import urls


def broad(rig, count=30, **options):
    """Opens a crawl of domains that no other has, a moment after the last."""
    rig.wait(0.001)
    return rig.open(*(f"http://site-{n}-{rig.store.clock}.example/" for n in range(count)), **options)


def fill(rig, *jobs):
    """Answers each ticket that a dispatcher sends with a request."""
    by_id = {job.id: job for job in jobs}
    return [by_id[ticket.crawl].lease(ticket=ticket) for ticket in rig.tickets()]


def test_tenants_get_equal_shares_however_many_crawls_they_have(rig):
    rig.staff(slots=12)
    many, few = [broad(rig, tenant="many") for _ in range(3)], broad(rig, tenant="few")
    assert Counter(ticket.crawl for ticket in rig.tickets()) == {few.id: 6} | {job.id: 2 for job in many}
    assert (few.status().tenant, few.status().waiting_on) == ("few", "slots")


def test_what_one_tenant_cannot_use_goes_to_another(rig):
    rig.staff(slots=12)
    large, small = broad(rig, tenant="large"), broad(rig, 2)
    assert Counter(ticket.crawl for ticket in rig.tickets()) == {large.id: 10, small.id: 2}
    assert small.status().waiting_on is None


def test_a_crawl_that_is_alone_is_never_asked_to_yield(rig):
    rig.staff(slots=4)
    flights = fill(rig, broad(rig))
    rig.after(6)
    assert len(flights) == 4
    assert all(flight.batch.lease(Report()) for flight in flights)


def test_a_fetch_batch_yields_to_a_newcomer_and_its_pages_wait_for_a_slot(rig):
    rig.staff(slots=4)
    first, *others = fill(rig, broad(rig))
    small = broad(rig, 1)
    assert (rig.dispatch()["messages"], small.status().waiting_on) == ([], "slots")
    assert first.batch.lease(Report()) is None
    assert first.land().parse_id is None
    (flight,) = fill(rig, small)
    assert all(other.batch.lease(Report()) for other in others)
    flight.store()
    small.close()
    assert [message["stage"] for message in rig.after(2)["messages"]] == ["parse"]


def test_a_chain_yields_between_parse_and_store(rig):
    rig.staff(slots=2)
    flights = [flight.land() for flight in fill(rig, broad(rig))]
    batches = [flight.hold("parse") for flight in flights]
    small = broad(rig, 1)
    rig.dispatch()
    for batch in batches:
        batch.advance(Parsed())
    assert [flight.hold("store") is None for flight in flights] == [True, False]
    assert [ticket.crawl for ticket in rig.tickets()] == [small.id]


def test_a_large_crawl_leaves_a_polite_neighbour_a_slot_between_its_requests(rig):
    rig.staff(slots=4)
    large = broad(rig)
    flights = fill(rig, large)
    polite = rig.open(*urls("http://a.example", 2), delay=0.5)
    rig.dispatch()
    flights[0].land()
    fill(rig, polite)[0].store()
    assert rig.dispatch()["messages"] == []
    rig.wait(0.5)
    fill(rig, polite)[0].store()
    polite.close()
    assert len(rig.after(2)["messages"]) == 1


@pytest.mark.parametrize("tenants", ["aaaa", "abcd"])
def test_small_crawls_finish_one_after_another(rig, tenants):
    rig.staff(slots=1)
    jobs, served = [broad(rig, 3, tenant=tenant) for tenant in tenants], []
    for _ in range(12):
        (flight,) = fill(rig, *jobs)
        rig.after(0.1)
        served.append(jobs.index(flight.store().job))
        if flight.job.record["state"] == "stopping":
            flight.job.close()
    assert served == sorted(served)


@pytest.mark.parametrize(("tenants", "shares"), [("aaa", [4, 4, 4]), ("abc", [4, 4, 4]), ("aab", [3, 3, 6])])
def test_large_crawls_take_turns_at_too_few_slots(rig, tenants, shares):
    rig.staff(slots=1)
    jobs, served = [broad(rig, tenant=tenant) for tenant in tenants], Counter()
    for _ in range(12):
        (flight,) = fill(rig, *jobs)
        batch = flight.to_store()
        rig.wait(5)
        flight.job.commit(batch, [flight.outcome(page=True)])
        served[flight.job.id] += 1
    assert [served[job.id] for job in jobs] == shares


def test_crawls_that_wait_cost_a_dispatcher_nothing_and_leave_nothing_behind(rig):
    rig.staff(slots=1)
    jobs = [rig.start(f"http://site-{n}.example/", tenant=str(n % 3)) for n in range(300)]
    while not rig.dispatch()["sleep"]:
        pass
    rig.wait(1)
    assert (rig.redis.zcard(keys.LINE), rig.redis.zcard(keys.STANDBY)) == (298, 1)
    assert rig.redis.zcount(keys.AGENDA, 0, rig.store.clock) == 2
    for job in jobs[::2]:
        job.delete()
    for job in jobs[1::2]:
        job.stop()
    assert not rig.redis.exists(keys.LINE, keys.TENANTS, keys.HOLDERS)


def test_a_stalled_batch_gives_its_slot_to_another_crawl_but_not_to_its_own(rig):
    def stall(flight):
        return rig.store.run("stall", batch=flight.batch.id, owner=flight.batch.owner)

    rig.staff(slots=2)
    flights = fill(rig, broad(rig))
    assert not stall(flights[0])
    other = broad(rig, 1)
    assert all(map(stall, flights))
    assert [Ticket.read(message["ticket"]).crawl for message in rig.dispatch()["messages"]] == [other.id]
    for flight in flights:
        flight.land()
    rig.dispatch()
    assert not rig.redis.exists(keys.STALLED)
