"""The decisions about shards that need no server."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from redis.crc import key_slot

from celeriac import BadInput
from celeriac.crawler.cluster.budgets import Holding, divide
from celeriac.crawler.frontier.dispatch import Pass, slots_beside
from celeriac.crawler.frontier.distance import Distance
from celeriac.crawler.frontier.servers import root_of
from celeriac.settings.fleet import FleetSettings
from celeriac.settings.redis_url import read_address

small = st.integers(0, 40)


@given(st.lists(st.tuples(small, small, st.integers(0, 2)), min_size=1, max_size=6), small, st.booleans(), small)
def test_the_shards_are_never_allowed_more_than_the_budget_and_get_all_of_it_in_the_end(shards, spare, may_raise, turn):
    holdings = [Holding(allowed, used, used, need) for allowed, used, need in shards]
    budget = sum(max(each.allowed, each.used) for each in holdings) + spare
    for _ in range(2):
        allowances = divide(budget, holdings, may_raise, turn)
        # Until its orders reach it, a shard may go on with its old allowance.
        assert sum(max(new, old.allowed, old.used) for new, old in zip(allowances, holdings, strict=True)) <= budget
        assert may_raise or all(new <= old.allowed for new, old in zip(allowances, holdings, strict=True))
        holdings = [old._replace(allowed=new) for new, old in zip(allowances, holdings, strict=True)]
    assert not may_raise or sum(allowances) == budget


def test_the_last_of_a_budget_goes_to_a_shard_that_can_use_it():
    assert divide(11, [Holding(5, 5, 5, 1), Holding(5, 5, 5, 2), Holding(0, 0, 0, 0)], True, 0) == [5, 6, 0]


@pytest.mark.parametrize("primaries", [2, 3, 4, 6, 12])
def test_primaries_with_equal_ranges_get_equally_many_shards(primaries):
    owners = Counter(key_slot(root_of(shard, 12).encode()) * primaries // 16384 for shard in range(12))
    assert set(owners.values()) == {12 // primaries}


def test_the_home_shard_is_in_one_place_however_many_shards_there_are():
    assert root_of(0, 12) == root_of(0, 240)


def test_shards_that_want_more_slots_share_what_the_others_leave():
    light, hungry = Pass(slots=48, busy=2), Pass(slots=48, busy=40, lacks_slots=True)
    assert [slots_beside(others) for others in ([], [light], [light, hungry], [hungry] * 99)] == [None, 46, 23, 1]


def test_only_a_distance_that_every_round_trip_shows_is_allowed_for():
    distance = Distance()
    for seconds in [0.2, *[0.032] * 10]:
        distance.note(seconds, failovers=0)
    assert 0 < distance.one_way < 16 < distance.lag
    distance.note(0.001, failovers=0)
    assert (distance.one_way, distance.lag) == (0, 0)


def test_urls_of_sentinels_and_clusters():
    address = read_address("rediss+sentinel://:p%2Fw@a,[::1]:7/my%20crawls/3?sentinel_password=s")
    assert address[1:] == ("sentinel", (("a", 26379), ("::1", 7)), "my crawls", "s", 1)
    assert [address.options[name] for name in ("password", "db", "ssl_check_hostname")] == ["p/w", 3, True]
    assert read_address("redis+cluster://a:1,b?shards=24")[1:] == ("cluster", (("a", 1), ("b", 6379)), "", None, 24)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis+sentinel://:hush@a:1", "name for the primary"),
        ("redis+sentinel://:hush@a:1/crawls/x", "name for the primary"),
        ("redis+cluster://:hush@a:1,,b:2", "list of hosts"),
        ("redis+cluster://:hush@a:1,b:x", "port"),
        ("redis+cluster://:hush@a:1/3", "only database 0"),
        ("redis+cluster://:hush@a:1?shards=0", "from 2 to"),
        ("redis+cluster://:hush@a:1?shard=4", "cannot have"),
    ],
)
def test_a_bad_url_is_refused_without_its_password(url, cause):
    with pytest.raises(BadInput, match=cause) as caught:
        read_address(FleetSettings.from_environment(redis_url=url).redis)
    assert "hush" not in str(caught.value)
