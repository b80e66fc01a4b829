"""Tickets go out for what could start now, and for nothing else."""

from collections import Counter

from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.packing import unpack
from tests.frontier.rig import A, B, C, urls


def sites(count):
    return [f"http://site-{n}.example/" for n in range(count)]


def demand(rig):
    return sum(each["n"] for each in unpack(rig.store.run("demand")))


def test_a_ticket_is_not_written_twice_and_a_lost_one_is_replaced(rig):
    rig.open(*urls(A, 9), f"{B}/")
    assert len(rig.tickets()) == 5
    assert rig.after(4)["messages"] == []
    rig.wait(1)
    assert len(rig.tickets()) == 5


def test_the_dispatcher_sleeps_until_just_before_a_gate_opens(rig):
    job = rig.open(*urls(A, 2), delay=0.8)
    job.drain()
    orders = rig.dispatch()
    assert (orders["messages"], orders["sleep"], demand(rig)) == ([], 775, 0)
    rig.wait(0.775)
    (ticket,) = rig.tickets()
    assert job.lease(ticket=ticket).lease.wait == 25


def test_crawls_share_the_free_slots_evenly(rig):
    rig.staff(slots=30)
    jobs = [rig.open(*sites(40)) for _ in range(3)]
    assert Counter(ticket.crawl for ticket in rig.tickets()) == {job.id: 10 for job in jobs}
    assert demand(rig) == 120


def test_a_large_fleet_is_filled_in_short_passes_with_no_sleep_between(rig):
    rig.staff(slots=450)
    rig.open(*sites(500))
    passes = [rig.dispatch() for _ in range(3)]
    assert [(len(each["messages"]), each["sleep"] > 0) for each in passes] == [(200, False), (200, False), (50, True)]


def test_a_flood_of_retries_is_moved_in_parts_and_holds_up_no_other_crawl(rig):
    flooded, small = rig.open(*urls(A, 250)), rig.open(f"{B}/")
    for flight in iter(flooded.lease, None):
        flight.again(wait=1)
    small.lease().again(wait=1)
    assert rig.after(1)["sleep"] <= 1
    assert rig.redis.zcard(flooded.key("later")) > 0
    assert small.lease()
    rig.after(0.001)
    assert rig.redis.zcard(flooded.key("queue")) == 250


def test_fetching_pauses_while_too_many_batches_wait_to_be_parsed(rig):
    rig.staff(slots=4)
    job = rig.open(*urls(A, 30))
    waiting = [flight.land() for flight in iter(job.lease, None)]
    assert (len(waiting), job.status().waiting_on, demand(rig)) == (16, "parse-backlog", 0)
    waiting[0].store()
    assert job.lease()


def test_busy_domains_get_queues_of_their_own_up_to_the_cap_and_give_them_up(rig):
    rig.staff(max_queues=2)
    job = rig.open(*urls(A, 10), *urls(B, 10), *urls(C, 10), *sites(2), persistent=True, domain_concurrency=1)
    assert rig.dispatch()["queues"] == []
    for flight in job.lease_all():
        flight.store()
    rig.wait(5)
    tickets = rig.tickets()
    assert sorted(ticket.domain for ticket in tickets) == ["", "a.example", "b.example"]
    for ticket in tickets:
        while flight := job.lease(ticket=ticket):
            flight.store()
    rig.staff(max_queues=2)
    assert (job.status().pages, rig.dispatch()["queues"]) == (32, [])


def test_the_list_of_queues_cannot_outlive_the_workers(rig):
    rig.staff(max_queues=2)
    rig.open(*urls(A, 10)).lease().store()
    assert rig.redis.pttl(keys.QUEUES) > 0


def test_a_domain_that_is_pinned_in_mid_crawl_is_left_to_its_worker(rig):
    job = rig.open(*urls(A, 9), f"{B}/")
    rig.staff(slots=2, name="pinned", pinned=["a.example"], general=False)
    tickets = rig.tickets()
    rig.wait(1)
    assert Counter(ticket.domain for ticket in tickets + rig.tickets()) == {"": 1, "a.example": 2}
    assert (job.drain(), job.lease("a.example")) == ([f"{B}/"], None)
    assert job.lease("a.example", pinned=True).url == f"{A}/0"


def test_a_domain_with_nothing_queued_does_not_stand_at_the_head_of_the_line(rig):
    job = rig.open(f"{A}/", f"{B}/", max_depth=5)
    near, far = job.lease_all()
    far.store()
    near.land(quiet=1)
    rig.after(1)
    assert rig.redis.zcard(job.key("ready")) == 0


def test_work_waits_for_a_worker_that_has_its_spider(rig):
    job = rig.start(spider="shop")
    assert (rig.dispatch()["messages"], job.status().waiting_on) == ([], "no-worker")
    rig.staff(name="deployed", spiders=["shop"])
    assert [message["stage"] for message in rig.dispatch()["messages"]] == ["open"]


def test_a_domain_that_has_answered_does_not_wait_behind_those_that_have_not(rig):
    job = rig.open(*urls(A, 9), *sites(50), domain_concurrency=1)
    job.lease().store()
    rig.wait(1)
    served = []
    for _ in range(8):
        flight = job.lease()
        served.append(flight.url.startswith(A))
        flight.store() if served[-1] else flight.down(wait=60)
    assert served == [True, False] * 4


def test_domains_that_never_answer_leave_slots_to_one_that_does(rig):
    rig.staff(slots=8)
    job = rig.open(*urls(A, 2), *sites(50), delay=1)
    job.lease().store()
    tickets = rig.tickets()
    assert len(tickets) == len([job.lease(ticket=ticket) for ticket in tickets] + job.lease_all()) == 4
    rig.wait(1)
    (ticket,) = rig.tickets()
    assert job.lease(ticket=ticket).store().url == f"{A}/1"
    assert len(rig.tickets()) == 4


def test_among_many_crawls_a_few_pages_go_in_one_batch(rig):
    jobs = [rig.open(*urls(f"http://site-{n}.example", 4 if n else 40)) for n in range(10)]
    tickets = rig.tickets()
    assert [sum(ticket.crawl == job.id for ticket in tickets) for job in jobs] == [4] + [1] * 9
    flight = jobs[1].lease(ticket=next(ticket for ticket in tickets if ticket.crawl == jobs[1].id))
    assert rig.tickets() == []
    flight.land()
    assert [ticket.crawl for ticket in rig.tickets()] == [jobs[1].id]


def test_a_domain_with_its_own_queue_does_not_wait_behind_those_that_have_not_answered(rig):
    rig.staff(slots=1, max_queues=1)
    job = rig.open(*urls(A, 20), *sites(50), delay=1)
    job.lease().store()
    job.lease().down(wait=60)
    rig.wait(2)
    assert [ticket.domain for ticket in rig.tickets()] == ["a.example"]
