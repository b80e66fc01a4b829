from collections import defaultdict
from urllib.parse import unquote_to_bytes

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from celeriac.crawler.urls.canonical import Canonicalizer
from celeriac.crawler.urls.resolve import resolve, split

AT = "http://a.example"
PIECES = ["a", "b", "A", "4", "1", "sid", "%", "%41", "%34", "%2f", "%26", "%3D", "%ff", "%FE", *"//?&&==;+"]
urls = st.lists(st.sampled_from(PIECES), max_size=10).map(lambda pieces: resolve(f"{AT}/{''.join(pieces)}"))


@pytest.mark.parametrize(
    ("rest", "canonical"),
    [
        ("/", "/"),
        ("/a/", "/a"),
        ("/a/?b=1&a=/", "/a?a=/&b=1"),
        ("/%7e%c3%a9?%61=%2f", "/~%C3%A9?a=%2F"),
        ("/?b=2&a=1&b=1", "/?a=1&b=2&b=1"),
        ("/%%34%31", "/%%34%31"),
    ],
)
def test_canonical(rest, canonical):
    assert Canonicalizer().canonical(AT + rest) == AT + canonical


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/a", "/A"),
        ("/a/b", "/a%2Fb"),
        ("/a/b", "/a//b"),
        ("/", "//"),
        ("/a", "/a?"),
        ("/?a", "/?a="),
        ("/?a=+", "/?a=%2B"),
        ("/?a=1&a=2", "/?a=2&a=1"),
        ("/?a[]=1&a%5B%5D=2", "/?a%5B%5D=2&a[]=1"),
        ("/?a[][x]=1&a[][y]=2", "/?a[][y]=2&a[][x]=1"),
        ("/a;v=1", "/a;v=2"),
    ],
)
def test_distinct_pages_stay_distinct(one, other):
    assert Canonicalizer().fingerprint(AT + one) != Canonicalizer().fingerprint(AT + other)


@pytest.mark.parametrize(
    ("rest", "canonical"),
    [
        ("/a?utm_source=x&id=1&my_utm_a=2", "/a?id=1&my_utm_a=2"),
        ("/a?utm%5Fsource=x", "/a"),
        ("/a/;jsessionid=F00?id=1", "/a?id=1"),
        ("/a;jsessionid=F00;v=2/b", "/a;v=2/b"),
    ],
)
def test_ignored_parameters(rest, canonical):
    assert Canonicalizer(["utm_*", "jsessionid"]).canonical(AT + rest) == AT + canonical


def test_a_trailing_slash_can_count():
    assert Canonicalizer(keep_trailing_slash=True).canonical(AT + "/a/") == AT + "/a/"


def test_fingerprints_never_change():
    fingerprint = Canonicalizer().fingerprint
    assert fingerprint(AT + "/").hex() == "3a87aef1ec36efc3"
    assert fingerprint(AT + "/a/?c=2&b=%7e").hex() == "f939c596a7c80ba2"
    assert fingerprint(AT + "/", "POST", b"q=1").hex() == "e793a2e03283d057"


def test_method_and_body_count():
    requests = [("GET", None), ("HEAD", None), ("GET", b"a"), ("POST", None), ("POST", b"a"), ("POST", b"b")]
    assert len({Canonicalizer().fingerprint(AT + "/", *request) for request in requests}) == len(requests)


@settings(max_examples=500)
@given(urls, st.sampled_from([(), ("sid", "A*"), ("*",)]), st.booleans())
def test_the_canonical_form_is_idempotent(url, ignored, keep_trailing_slash):
    canonical = Canonicalizer(ignored, keep_trailing_slash).canonical
    assert canonical(canonical(url)) == canonical(url)


def as_a_server_reads(url):
    path, mark, query = split(url)[1].partition("?")
    values = defaultdict(list)
    for param in query.split("&"):
        name, equals, value = param.replace("+", " ").partition("=")
        values[unquote_to_bytes(name)].append((equals, unquote_to_bytes(value)))
    return [unquote_to_bytes(segment) for segment in path.removesuffix("/").split("/")], mark, values


@settings(max_examples=500)
@given(urls)
def test_the_canonical_form_keeps_path_and_query_content(url):
    """So two URLs with one canonical form have the same content."""
    assert as_a_server_reads(Canonicalizer().canonical(url)) == as_a_server_reads(url)
