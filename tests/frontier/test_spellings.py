"""A spelling of a URL that the site refuses gives up its claim to another."""

import pytest

from celeriac.crawler.frontier.payloads import FailedSpelling
from tests.frontier.rig import A

PAIRS = [("/a/", "/a"), ("/a", "/a/"), ("/a/?sid=1", "/a/"), ("/a?y=1&x=2", "/a?x=2&y=1")]


def refuse(flight):
    seen = flight.job.seen
    spelling = FailedSpelling(seen.spelling(flight.url), seen.of_spelling(flight.url))
    flight.end(failure=flight.listing("http-status"), spelling=spelling)


@pytest.mark.parametrize(("first", "second"), PAIRS)
@pytest.mark.parametrize(("dedup", "is_early"), [("exact", True), ("exact", False), ("bloom", False)])
def test_the_other_spelling_is_fetched_whenever_it_is_found(rig, first, second, dedup, is_early):
    job = rig.open(A + first, f"{A}/list", ignore_params="sid", dedup=dedup, expected_urls=1000)
    missing, listing = job.lease_all()
    steps = [lambda: listing.store(A + second, A + first), lambda: refuse(missing)]
    for step in steps if is_early else reversed(steps):
        step()
    job.lease().store(A + first, A + second)
    assert job.lease() is None
    assert [job.explain(A + path).outcome for path in (first, second)] == ["failed", "stored"]
    assert (job.status().pages, job.status().failed) == (2, {"http-status": 1})


def test_a_spelling_that_works_keeps_its_claim_and_nothing_waits_for_it(rig):
    job = rig.open(f"{A}/a/", f"{A}/a")
    assert job.drain() == [f"{A}/a/"]
    assert not rig.redis.exists(job.key("spellings"))


def test_each_spelling_is_tried_once(rig):
    job = rig.open(f"{A}/a/", f"{A}/a", f"{A}/list")
    first, listing = job.lease_all()
    refuse(first)
    refuse(job.lease())
    listing.store(f"{A}/a", f"{A}/a/")
    assert job.lease() is None
    assert [failure.url for failure in job.failures()] == [f"{A}/a", f"{A}/a/"]


def test_a_retry_takes_the_claim_back(rig):
    job = rig.open(f"{A}/a/", persistent=True)
    refuse(job.lease())
    assert job.retry() == 1
    job.lease().store(f"{A}/a")
    assert job.lease() is None
