"""The guard's decisions. Nothing here connects."""

from ipaddress import IPv4Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from celeriac.crawler.fetching.guard import Guard

SPECIAL = {
    "loopback": ["127.0.0.1", "127.255.255.254", "::1", "[::1]", "0.0.0.0", "::"],
    "private": ["10.0.0.1", "172.16.0.1", "172.31.255.255", "192.168.1.1", "100.64.0.1", "fd00::1", "fec0::1"],
    "link-local": ["169.254.1.1", "fe80::1", "fe80::1%eth0"],
    "multicast": ["224.0.0.1", "239.1.1.1", "ff02::1"],
    "reserved": ["240.0.0.1", "255.255.255.255", "192.0.2.1", "198.18.0.1", "2001:db8::1"],
    "embedded": ["::ffff:10.0.0.1", "::ffff:7f00:1", "::127.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "2001::1"],
    "spelled": ["127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "0", "127.0.0.1."],
}


@pytest.mark.parametrize("kind", SPECIAL)
def test_special_addresses_are_refused(kind):
    assert [address for address in SPECIAL[kind] if Guard().allows(address, "site.test", 80)] == []
    assert [address for address in SPECIAL[kind] if Guard().allows_written(address, 80)] == []


@pytest.mark.parametrize("address", ["1.2.3.4", "172.32.0.0", "100.128.0.0", "2a00::1", "64:ff9b::102:304"])
def test_public_addresses_are_allowed(address):
    assert Guard().allows(address, "site.test", 80)
    assert Guard().allows_written(address, 80)


@given(st.integers(0, 2**32 - 1))
def test_no_spelling_changes_the_answer(number):
    dotted = str(IPv4Address(number))
    spellings = [dotted, str(number), hex(number), f"::ffff:{dotted}", f"64:ff9b::{dotted}"]
    assert len({Guard().allows(spelling, "site.test", 80) for spelling in spellings}) == 1


def test_a_network_opens_only_itself():
    guard = Guard(["10.1.0.0/16", "fd00::/64"])
    assert all(guard.allows(address, "a.test", 80) for address in ("10.1.2.3", "::ffff:10.1.2.3", "fd00::5"))
    assert not any(guard.allows(address, "a.test", 80) for address in ("10.2.0.1", "fd00:1::5", "127.0.0.1"))


def test_trust_is_for_one_host_and_port():
    guard = Guard(trusted=lambda host, port: (host, port) == ("wiki.test", 8080))
    assert guard.allows("10.0.0.1", "wiki.test", 8080)
    assert not guard.allows("10.0.0.1", "wiki.test", 6379)
    assert not guard.allows("10.0.0.1", "other.test", 8080)


def test_a_name_is_no_address():
    assert not Guard().allows("site.test", "site.test", 80)
    assert Guard().allows_written("site.test", 80)


@pytest.mark.parametrize("name", ["localhost", "LOCALHOST.", "app.localhost", "ip6-localhost"])
def test_local_names_count_as_loopback(name):
    assert not Guard().allows_written(name, 80)
    assert Guard(["127.0.0.0/8"]).allows_written(name, 80)
