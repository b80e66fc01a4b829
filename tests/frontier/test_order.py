"""What is queued, and in which order it comes out."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from celeriac.crawler.frontier import queued
from celeriac.crawler.frontier.entries import Entry
from celeriac.crawler.request import MAX_PRIORITY, Request
from tests.frontier.rig import A, B, urls


def test_racing_commits_claim_each_url_once(rig):
    job = rig.open(*urls(A, 4))
    links = urls(B, 50)
    with ThreadPoolExecutor(4) as pool:
        flights = list(pool.map(lambda flight: flight.store(*links), job.lease_all()))
    assert sum(flight.queued_flags.count(b"1") for flight in flights) == 50
    assert job.drain() == links


def test_racing_slots_lease_each_url_once(rig):
    job = rig.open(*urls(A, 60), domain_concurrency=100)
    with ThreadPoolExecutor(4) as pool:
        leased = [flight.url for some in pool.map(lambda _: job.lease_all(), range(4)) for flight in some]
    assert sorted(leased) == sorted(urls(A, 60))


def test_another_spelling_is_not_queued_again_and_the_first_is_kept(rig):
    job = rig.open(f"{A}/docs/?b=1&a=2", f"{A}/docs?a=2&b=1")
    assert job.drain() == [f"{A}/docs/?b=1&a=2"]
    assert (job.status().stats.urls_enqueued, job.status().stats.urls_filtered) == (1, 1)


def test_method_and_body_count_towards_what_is_seen(rig):
    posts = [Request(f"{A}/", method="POST", data=body) for body in (b"1", b"2", b"1")]
    assert len(rig.open(f"{A}/", *posts, Request(f"{A}/", unique=False)).drain()) == 4


def test_a_higher_priority_goes_first_over_the_whole_range(rig):
    priorities = [0, -MAX_PRIORITY, 256, -1, MAX_PRIORITY, 1]
    job = rig.open(*(Request(f"{A}/{n}", priority=n) for n in priorities))
    assert job.drain() == [f"{A}/{n}" for n in sorted(priorities, reverse=True)]


def test_a_shallow_url_overtakes_deeper_ones_that_came_before_it(rig):
    job = rig.open(f"{A}/fast", f"{A}/slow")
    fast, slow = job.lease_all()
    fast.store(f"{A}/1")
    job.lease().store(f"{A}/2")
    slow.store(f"{A}/z", f"{A}/y")
    assert job.drain() == [f"{A}/z", f"{A}/y", f"{A}/2"]


def test_a_domains_origins_take_turns_and_keep_their_urls_apart(rig):
    origins = [A, f"{A}:8080", "http://www.a.example"]
    job = rig.open(*(url for origin in origins for url in urls(origin, 2)))
    assert job.drain() == [f"{origin}/{n}" for n in range(2) for origin in origins]


def test_a_retry_waits_out_its_back_off_and_then_has_its_old_place(rig):
    job = rig.open(*urls(A, 3))
    job.lease().again(wait=2)
    rig.after(1.9)
    assert job.lease().store().url == f"{A}/1"
    rig.after(0.1)
    assert job.drain() == [f"{A}/0", f"{A}/2"]


def test_a_level_waits_until_the_one_before_it_is_committed(rig):
    job = rig.open(f"{A}/fast", f"{A}/slow", max_depth=3)
    fast, slow = job.lease_all()
    fast.store(Request(f"{A}/child", priority=9), f"{B}/other-site")
    assert job.drain() == [f"{B}/other-site"]
    slow.again(wait=5)
    assert job.lease() is None
    rig.after(5)
    assert job.drain() == [f"{A}/slow", f"{A}/child"]


def test_a_url_found_by_a_shorter_path_moves_to_that_depth(rig):
    job = rig.open(f"{A}/", f"{B}/", max_depth=3)
    near, far = job.lease_all()
    far.store(f"{B}/1")
    job.lease().store(f"{A}/target")
    near.store(f"{A}/target")
    assert job.status().queued == 1
    assert job.lease().store().entry.depth == 1
    assert job.state == ("stopping", "finished")


@pytest.mark.parametrize("stopped", [False, True])
def test_more_repeatable_requests_than_one_script_takes_are_each_queued_once(rig, stopped):
    job = rig.open(f"{A}/")
    many = [Request(f"{A}/{n}", unique=False, priority=n) for n in range(400)]
    assert job.lease().store(*many).queued_flags == b"1" * 400
    assert rig.redis.zcard(job.key("queue")) < 400
    assert (job.state, job.status().queued, job.lease()) == ("running", 400, None)
    if stopped:
        job.stop()
        job.close()
        job.resume()
    for _ in range(5):
        rig.after(0.001)
    in_line = [Entry.url_of(raw) for raw in queued.all_waiting(rig.store, job.id)]
    assert in_line == urls(A, 400)[::-1]
    assert (job.status().queued, job.lease().url) == (400, f"{A}/399")


_paths = st.text("ab/%?", max_size=8).map("/".__add__)


@given(_paths, _paths, st.none() | st.tuples(st.sampled_from([A, B, f"{A}:81"]), _paths).map("".join), st.booleans())
def test_an_entry_comes_back_as_it_was_stored(path, sibling, parent, is_rare):
    more = {"method": "POST", "data": b"\0 \xff", "meta": {"k": [1]}, "headers": {"X": "y"}, "priority": -3}
    entry = Entry(Request(A + path, **(more if is_rare else {})), 7, parent, chain=[f"{B}/"] * is_rare)
    in_group = Entry.from_details(A, path, entry.details(A, [sibling, path]))
    for back in (Entry.from_bytes(entry.to_bytes()), in_group):
        assert (back.depth, back.parent, back.chain) == (7, parent, entry.chain)
        for name in ("url", "method", "body", "meta", "headers", "priority"):
            assert getattr(back.request, name) == getattr(entry.request, name)


def test_urls_that_share_a_member_of_the_queue_are_leased_one_by_one_and_in_order(rig):
    job = rig.open(*urls(A, 40))
    assert rig.redis.zcard(job.key("queue")) == 3
    first = job.lease()
    assert [job.explain(url).outcome for url in urls(A, 40)[::13]] == ["queued"] * 4
    first.again()
    assert job.drain() == urls(A, 40)
