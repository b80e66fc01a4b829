"""The exact seen set and the Bloom filter."""

import pytest
from pybloom_live import BloomFilter

from celeriac.crawler.frontier.seen import Bloom
from celeriac.settings.errors import BadInput
from tests.frontier.rig import A, B, urls


def seen_of(rig, job, links):
    asked = [job.seen.key(job.seen.fingerprint(url)) for url in links]
    return sum(rig.store.run("is_seen", crawl=job.id, keys=asked))


def test_the_exact_set_forgets_and_invents_nothing_as_its_buckets_split(rig):
    job = rig.open(*urls(A, 5000))
    assert (job.status().queued, seen_of(rig, job, urls(A, 5000)), seen_of(rig, job, urls(B, 5000))) == (5000, 5000, 0)
    sizes = [len(bucket) // 8 for bucket in rig.redis.hvals(job.key("seen"))]
    assert sum(sizes) == 5000
    assert max(sizes) < 150


def test_crawls_do_not_share_what_they_have_seen(rig):
    assert rig.open(f"{A}/").drain() == rig.open(f"{A}/").drain() == [f"{A}/"]


def test_the_filter_forgets_nothing_keeps_its_error_rate_and_has_no_set_beside_it(rig):
    job = rig.open(*urls(A, 4000), dedup="bloom", expected_urls=4000)
    assert seen_of(rig, job, urls(A, 4000)) == 4000
    assert seen_of(rig, job, urls(B, 4000)) < 60
    assert not rig.redis.exists(job.key("seen"))
    bloom = job.status().bloom
    assert bloom.error_rate == pytest.approx(0.01, rel=0.1)
    assert (bloom.bytes, bloom.over_capacity) == (rig.redis.strlen(job.key("bloom")), False)


def test_the_bitmap_is_made_whole_so_that_redis_never_grows_it(rig):
    job = rig.open(f"{A}/", dedup="bloom", expected_urls=1_000_000)
    assert rig.redis.strlen(job.key("bloom")) == job.status().bloom.bytes < 1_200_000


def test_a_filter_past_its_capacity_says_so(rig):
    bloom = rig.open(*urls(A, 3000), dedup="bloom", expected_urls=1000).status().bloom
    assert bloom.over_capacity
    assert bloom.error_rate > 0.1


def test_the_filter_is_sized_as_pybloom_sizes_it():
    assert Bloom(12_345, 0.003).bits == BloomFilter(12_345, 0.003).num_bits


def test_a_filter_too_large_for_redis_is_refused(rig):
    with pytest.raises(BadInput, match="512 MiB"):
        rig.start(f"{A}/", dedup="bloom", expected_urls=10**9)
