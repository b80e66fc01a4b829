"""What a report can leave behind: a pace at the gate, or a hold on an origin. And a domain's budget."""

from celeriac.crawler.frontier.entries import Entry
from celeriac.crawler.request import Request
from tests.frontier.rig import LEASE, A, B, urls

COOLDOWN = 30
BLOCK = {"cause": "blocked", "message": "why", "witness": Entry(Request(f"{A}/good")).to_bytes()}
OUTAGE = {"cause": "proxy", "message": "it is down", "stops_crawl": True}


def pace(cut, step=0, **more):
    return {"cut": cut, "step": step, "memory": "{}", **more}


def report(flight, hold):
    if flight.lease.is_witness:
        flight.entry = None
    flight.land("unclear", hold=hold)
    return flight.again() if flight.entry else flight


def held(rig, hold, count=9):
    job = rig.open(*urls(A, count), breaker_threshold=1)
    report(job.lease(), hold)
    report(job.lease(), hold)
    return job


def test_a_pace_binds_every_crawl_that_adapts_and_never_speeds_one_up(rig):
    job, other, slow = rig.open(*urls(A, 9)), rig.open(*urls(A, 9)), rig.open(*urls(B, 9), delay=5)
    job.lease().land(sent_ago=0, pace=pace(1, delay=2000, cap=2, pause=3000))
    slow.lease().land(sent_ago=0, pace=pace(1, delay=2000))
    rig.after(2.5)
    assert (job.lease(), other.lease(), slow.lease()) == (None, None, None)
    assert [(each.status().waiting_on, each.domains()[0].delay) for each in (job, slow)] == [
        ("slowed", 2),
        ("delay", 5),
    ]
    assert [each.domains()[0].concurrency for each in (job, slow)] == [2, 4]
    rig.after(0.5)
    assert len(job.lease_all() + other.lease_all()) == 1


def test_a_crawl_that_does_not_adapt_ignores_the_pace(rig):
    rig.open(f"{A}/").lease().land(sent_ago=0, pace=pace(1, cap=1, pause=9000)).store()
    assert len(rig.open(*urls(A, 9), adapt=False).lease_all()) == 4


def test_of_requests_that_went_together_the_first_cut_counts(rig):
    job = rig.open(*urls(A, 9))
    decisions = [pace(0, 1, cap=4), pace(1, cap=2), pace(1, cap=1), pace(0, 2, cap=3)]
    for flight, decision in zip(job.lease_all(), decisions, strict=True):
        flight.land(pace=decision)
    assert len(job.lease_all()) == 2


def test_a_hold_binds_one_crawl_and_a_dead_workers_test_is_replaced(rig):
    job = held(rig, BLOCK)
    assert (job.lease(), job.status().waiting_on) == (None, "blocked")
    assert len(rig.open(*urls(A, 3)).drain()) == 3
    rig.after(COOLDOWN)
    assert len(job.lease_all()) == 1
    rig.after(LEASE)
    rig.after(3)
    job.lease().land(releases=True).store()
    assert (len(job.drain()), job.status().failed) == (8, {})


def test_an_answer_from_before_the_latest_refusal_ends_no_doubt(rig):
    job = rig.open(*urls(A, 9))
    job.lease().land("unclear", hold=BLOCK)
    early, refused = job.lease(), job.lease()
    refused.land("unclear", hold=BLOCK)
    early.land(releases=True)
    late = job.lease()
    assert late.lease.held == "blocked"
    late.land(releases=True)
    assert job.lease().lease.held is None


def test_the_witness_takes_turns_with_untried_urls_until_the_hold_is_given_up(rig):
    job, witnesses = held(rig, BLOCK), []
    for _ in range(5):
        rig.after(COOLDOWN)
        witnesses.append(report(job.lease(), BLOCK).url == f"{A}/good")
    assert witnesses == [False, True, False, True, False]
    assert [flight.lease.verdict.reason for flight in job.lease_all()] == ["blocked"] * 9


def test_a_hold_that_stops_the_crawl_keeps_its_urls(rig):
    job = held(rig, OUTAGE)
    for _ in range(5):
        rig.after(COOLDOWN)
        report(job.lease(), OUTAGE)
    job.close()
    assert (job.state, job.status().error) == (("stopped", "error"), "it is down")
    job.resume()
    assert len(job.drain()) == 9


def test_a_domains_budget_counts_what_is_leased_and_gets_back_what_was_no_page(rig):
    job = rig.open(*urls(A, 4500), f"{B}/", max_pages_per_domain=2, max_depth=3)
    flights = sorted(job.lease_all(), key=lambda flight: flight.url)
    assert [flight.url for flight in flights] == [f"{A}/0", f"{A}/1", f"{B}/"]
    flights.pop(0).fail()
    flights += job.lease_all()
    assert [flight.store().url for flight in flights] == [f"{A}/1", f"{B}/", f"{A}/2"]
    assert [job.lease() for _ in range(3)] == [None] * 3
    assert (job.state, job.status().queued) == (("stopping", "finished"), 0)
    assert [each.reason for each in job.failures(skipped=True)].count("domain-budget") == 4497
    assert [job.explain(f"{A}/{n}").reason for n in (2, "3/", 4499)] == [None, "domain-budget", "domain-budget"]
