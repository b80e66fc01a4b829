import pytest

from celeriac.crawler.urls import domains


@pytest.mark.parametrize(
    ("host", "domain"),
    [
        ("www.shop.example.org", "example.org"),
        ("www.example.org.", "example.org"),
        ("news.paper.co.uk", "paper.co.uk"),
        ("docs.someone.github.io", "someone.github.io"),
        ("www.shop.xn--p1ai", "shop.xn--p1ai"),
        ("co.uk", "co.uk"),
    ],
)
def test_domain_of(host, domain):
    assert domains.domain_of(host) == domain


@pytest.mark.parametrize("host", ["192.0.2.7", "2001:db8::7", "localhost"])
def test_addresses_and_single_labels_need_no_list(host, monkeypatch):
    domains.domain_of.cache_clear()
    monkeypatch.delattr(domains, "_suffixes")
    assert domains.domain_of(host) == host
