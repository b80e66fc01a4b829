"""`explain`, `waiting_on` and `failures`."""

import pytest

from celeriac.crawler.frontier.entries import Entry
from celeriac.crawler.frontier.tables import Write
from celeriac.crawler.request import Request
from celeriac.crawler.urls.resolve import split
from tests.frontier.rig import A, B, C, urls


def said(job, url):
    explanation = job.explain(url)
    return " ".join(filter(None, [explanation.outcome, explanation.reason, explanation.target]))


def test_a_url_is_queued_wherever_it_waits_and_stored_only_once_committed(rig):
    job, url = rig.start(f"{A}/docs/"), f"{A}/docs#part"
    answers = [said(job, url)]
    job.open()
    answers.append(said(job, url))
    flight = job.lease()
    answers.append(said(job, url))
    flight.land()
    answers.append(said(job, url))
    flight.again(wait=5)
    answers.append(said(job, url))
    assert answers == ["queued"] * 5
    rig.after(5)
    job.drain()
    assert said(job, url) == "stored"


def test_each_ending_is_explained(rig):
    job = rig.open(*urls(A, 3))
    failed, skipped, moved = job.lease_all()
    failed.fail("timeout")
    skipped.end(skip=skipped.listing("content-type", "skipped"))
    moved.redirect(f"{B}/")
    assert [said(job, url) for url in urls(A, 3)] == ["failed timeout", "skipped content-type", f"redirected {B}/"]
    assert [each.url for each in job.failures()] == [f"{A}/0"]
    assert [each.outcome for each in job.failures(skipped=True)] == ["failed", "skipped"]


@pytest.mark.parametrize(
    ("url", "answer"),
    [
        (f"{A}/nobody-links-here", "unseen"),
        (f"{A}/excluded", "skipped scope"),
        (f"{A}{'/loop' * 6}", "skipped trap"),
        ("http://10.0.0.1/", "skipped private-address"),
        (f"{A}/private", "skipped robots"),
    ],
)
def test_a_url_that_was_never_queued_is_explained_by_the_rules(rig, url, answer):
    job = rig.open(f"{A}/", scope="any", exclude=["excluded"], ignore_robots=False)
    rig.redis.hset(job.key("robots"), A, "User-agent: *\nDisallow: /private")
    assert said(job, url) == answer


def test_a_link_that_was_too_deep_says_so_even_once_it_has_been_checked(rig):
    job = rig.open(f"{A}/", max_depth=0, check_links=True)
    flight, found = job.lease(), job.found([])
    found.refuse(f"{A}/deep", "depth")
    found.add(Entry(Request(""), 1, kind="check"), A, ["/deep"])
    job.commit(flight.to_store(), [flight.outcome()], found)
    assert said(job, f"{A}/deep") == "queued"
    job.lease().end()
    assert said(job, f"{A}/deep") == "skipped depth"


def test_under_bloom_only_what_is_on_record_is_certain(rig):
    job = rig.open(*urls(A, 3), scope="any", dedup="bloom", expected_urls=1000)
    job.lease().store()
    job.lease().fail()
    assert [job.explain(url).certain for url in urls(A, 4)] == [False, True, True, False]


def test_two_queued_urls_that_redirect_to_each_other_are_a_loop(rig):
    job = rig.open(*urls(A, 2))
    first, second = job.lease_all()
    first.redirect(second.url)
    second.redirect(first.url)
    assert job.status().failed == {"redirect-loop": 1}


@pytest.mark.parametrize("dedup", ["exact", "bloom"])
@pytest.mark.parametrize("order", ["first queue second", "queue first second", "queue second first"])
def test_a_url_that_is_stored_at_its_second_visit_is_no_loop(rig, dedup, order):
    job = rig.open(*urls(A, 3), dedup=dedup)
    check, other, page = job.lease_all()
    check.redirect(page.url)
    found = job.found([], 1)
    found.revisit(page.entry, *split(page.url))
    back = {"redirect": job.seen.fingerprint(check.url) + b"url", "loop": page.listing("redirect-loop")}
    steps = {
        "first": lambda: page.end(**back, revisit=job.seen.of_revisit(page.entry)),
        "queue": lambda: job.commit(other.to_store(), [other.outcome()], found),
        "second": lambda: job.lease().store(),
    }
    for step in order.split():
        steps[step]()
    assert (job.status().pages, job.status().failed) == (1, {})


def test_a_page_that_links_to_a_redirect_to_a_broken_url_is_its_referrer(rig):
    job = rig.open(f"{A}/", f"{A}/moved", f"{A}/broken", check_links=True)
    home, moved, broken = job.lease_all()
    found = job.found([])
    found.write(Write("add", "referrers", job.seen.fingerprint(moved.url), home.url.encode(), 1))
    job.commit(home.to_store(), [home.outcome()], found)
    moved.redirect(broken.url)
    broken.fail()
    assert [each.referrers for each in job.failures()] == [[f"{A}/"]]


def test_each_domain_says_what_it_waits_on(rig):
    job = rig.open(*urls(A, 2), *urls(B, 2), *urls(C, 2), delay=5, breaker_threshold=1)
    assert job.status().waiting_on is None
    polite, told, broken = job.lease_all()
    polite.land()
    told.land(quiet=60_000)
    broken.land("down")
    assert [each.waiting_on for each in job.domains()] == ["delay", "retry-after", "circuit"]
    assert job.status().waiting_on == "delay"
    job.pause()
    assert {job.status().waiting_on, *(each.waiting_on for each in job.domains())} == {None}


def test_a_wait_for_another_crawls_delay_is_a_delay(rig):
    lax = rig.open(*urls(A, 2))
    lax.lease().store()
    rig.open(f"{A}/", delay=5)
    assert lax.status().waiting_on == "delay"


def test_no_worker_is_named_when_none_is_there_or_none_fetches_this_domain(rig):
    job = rig.open(f"{A}/", f"{B}/")
    rig.dismiss()
    assert (job.status().waiting_on, job.status().stats.active_workers) == ("no-worker", 0)
    rig.staff(pinned=["a.example"], general=False)
    assert [each.waiting_on for each in job.domains()] == [None, "no-worker"]
    assert job.status().waiting_on == "no-worker"
