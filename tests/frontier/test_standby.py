"""Among many small crawls, a slot goes on from one batch to the next without a Celery message."""

from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.batches import Batch, FetchBatch
from celeriac.crawler.frontier.dispatch import take_from_standby
from celeriac.crawler.frontier.leases import Report, Ticket
from celeriac.crawler.frontier.packing import unpack
from celeriac.crawler.frontier.payloads import Parsed
from tests.frontier.rig import LEASE, A, fetched, urls


def small_crawls(rig, count, pages=2, **options):
    return [rig.open(*urls(f"http://site-{n}.example", pages), **options) for n in range(count)]


def on_standby(rig):
    return [Ticket.read(message.ticket) for message in iter(lambda: take_from_standby(rig.store), None)]


def test_a_long_line_of_small_crawls_puts_as_many_on_standby_as_there_are_slots(rig):
    rig.staff(slots=4)
    jobs = {job.id: job for job in small_crawls(rig, 20)}
    assert all(message["is_small"] for message in rig.dispatch()["messages"])
    assert rig.after(1)["messages"] == []
    tickets = on_standby(rig)
    assert len({ticket.crawl for ticket in tickets}) == len(tickets) == 4
    assert all(jobs[ticket.crawl].lease(ticket=ticket) for ticket in tickets)


def test_few_crawls_or_large_ones_go_in_chains(rig):
    rig.staff(slots=4)
    small_crawls(rig, 3)
    assert [message.get("is_small") for message in rig.dispatch()["messages"]] == [None] * 4
    small_crawls(rig, 20, pages=40)
    rig.dispatch()
    rig.after(1)
    assert on_standby(rig) == []


def test_what_no_slot_took_from_standby_gets_the_next_free_one(rig):
    rig.staff(slots=1)
    jobs = {job.id: job for job in small_crawls(rig, 14, pages=1)}
    (ticket,) = rig.tickets()
    rig.after(1)
    (waiting,) = rig.redis.zrange(keys.STANDBY, 0, -1)
    jobs[ticket.crawl].lease(ticket=ticket).store()
    assert rig.dispatch()["messages"] == [unpack(waiting)]


def test_a_batch_that_is_taken_from_standby_and_lost_is_sent_again(rig):
    rig.staff(slots=2)
    jobs = small_crawls(rig, 20, pages=1)
    rig.dispatch()
    rig.after(1)
    assert on_standby(rig)
    rig.staff(slots=100)
    rig.wait(6)
    assert {ticket.crawl for ticket in rig.tickets()} == {job.id for job in jobs}


def test_a_kept_batch_is_held_from_stage_to_stage_and_lapses_like_any_other(rig):
    job, kept = rig.open(f"{A}/"), []
    batch = FetchBatch(rig.store, Ticket(job.id, "", "0"), False, kept.append)
    lease = batch.lease(Report())
    new = batch.hand_on(fetched(lease.index), Report(serial=lease.serial))
    assert (len(kept[0].load_fetched()), Batch.take(rig.store, new, "parse")) == (1, None)
    kept[0].advance(Parsed(stats={"seen": 1}))
    assert Batch.take(rig.store, new, "store") is None
    assert [message["stage"] for message in rig.after(LEASE + 1)["messages"]] == ["store"]
    assert Batch.take(rig.store, new, "store").load_parsed() == kept[1].load_parsed()


def test_small_crawls_that_wait_on_a_delay_take_turns_after_each_request(rig):
    rig.staff(slots=1)
    jobs, served = {job.id: job for job in small_crawls(rig, 12, pages=3, delay=0.5)}, []
    for _ in jobs:
        rig.wait(0.6)
        (ticket,) = rig.tickets()
        jobs[ticket.crawl].lease(ticket=ticket).store()
        served.append(ticket.crawl)
    assert sorted(served) == sorted(jobs)
