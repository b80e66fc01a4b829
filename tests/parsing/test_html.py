from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from turbohtml import Token
from urllib3 import HTTPHeaderDict

from celeriac.crawler.extraction.extractor import Extractor
from celeriac.crawler.parsing import html, tags
from celeriac.crawler.parsing.directives import Directives, read_directives
from celeriac.crawler.parsing.html import TooManyLinks, assets, scan
from celeriac.crawler.parsing.media import is_html, looks_like_html
from celeriac.crawler.request import Request
from celeriac.crawler.response import Response
from celeriac.settings.spec import Spec

AT = "http://a.example"


def page(body, content_type="text/html; charset=utf-8", headers=()):
    body = body if isinstance(body, bytes) else body.encode()
    return Response(Request(AT + "/d/p?q"), 200, HTTPHeaderDict([("Content-Type", content_type), *headers]), body)


def paths(urls):
    return [url.removeprefix(AT) for url in urls]


@pytest.fixture(params=["tree", "tokens"])
def _both_ways(request, monkeypatch):
    if request.param == "tokens":
        monkeypatch.setattr(tags, "_MAX_TAGS_IN_TREE", 0)


@pytest.mark.usefixtures("_both_ways")
@pytest.mark.parametrize(
    ("body", "links"),
    [
        ("<a href=z></a><iframe src=y></iframe><AREA HREF='x'><a href=z#1><a href=./z>", ["/d/z", "/d/y", "/d/x"]),
        ("<frameset><frame src=/top><frame src=/main></frameset>", ["/top", "/main"]),
        ('<a href="#x"><a name=n><a href="b #x"><a href="b ">', ["/d/p?q", "/d/b%20", "/d/b"]),
        ('<a href="mailto:x"><a href="//[["><a title=">" href=/ok href=/second>', ["/ok"]),
        ('<a href="/?x&amp;y&reg=1&#38;z">', ["/?x&y&reg=1&z"]),
        ("<a href=x><base target=t><base href=/one/><base href=/two/>", ["/one/x"]),
        ('<base href="javascript:"><a href=x>', ["/d/x"]),
        ("<a href=/1><meta http-equiv=REFRESH content='3;URL = \"/2\"x'><a href=/3>", ["/1", "/2", "/3"]),
        ("<meta http-equiv=refresh content=30><meta http-equiv=refresh content='soon; url=/x'>", []),
        ("<noscript><meta http-equiv=refresh content='0,/plain'></noscript>", ["/plain"]),
        ("<html><body></body></html><a href=/late>", ["/late"]),
        ("<!-- <a href=/no> --><!--><a href=/yes><!-- <a href=/no>", ["/yes"]),
        ("<textarea><a href=/no></textarea><style><a href=/no></STYLE ><a href=/yes>", ["/yes"]),
        ("<script><!--<script></script><a href=/no>--></script><a href=/yes>", ["/yes"]),
        ("<p title='<a href=/no>'><a href=/yes><a href='/cut", ["/yes"]),
        ("<template shadowrootmode=open><template><a href=/no></template><a href=/in></template>", ["/in"]),
        ("<svg><a xlink:href=/map></a></svg>", ["/map"]),
        ("<template><template></template><base href=/no/><a href=/no></template><a href=yes>", ["/d/yes"]),
        ("<title/><script src='s.js'/><a href='/xhtml'/>", ["/xhtml"]),
        ("<body>Old browsers: <frame src=/menu></frameset><a href=/more>", ["/menu", "/more"]),
        ("<noscript><noscript><a href=/1></noscript><br/><!-- <script/><a href=/no> --><a href=/2>", ["/1", "/2"]),
        ("<plaintext><a href=/no>", []),
        pytest.param("<span>" * 5000 + "<a href=/deep>", ["/deep"], id="deep"),
    ],
)
def test_links(body, links):
    assert paths(scan(page(body)).links) == links


@pytest.mark.usefixtures("_both_ways")
@pytest.mark.parametrize(
    ("body", "title"),
    [
        ("<title>\n Tea &amp;\t<b>cake&nbsp;</title><title>Second</title>", "Tea & <b>cake\xa0"),
        ("<svg><g><title>Icon</title></g></svg><title>Page</title>", "Page"),
        ("<title>Same</title><svg><title>Same</title></svg>", "Same"),
        ("<svg><title>Icon</title></svg>", None),
        ("<svg/><title>Cut", "Cut"),
        ("<title>On <noscript> and <title/></title>", "On <noscript> and <title/>"),
        ("<title> </title>", None),
        ("", None),
    ],
)
def test_title(body, title):
    assert scan(page(body)).title == title


@pytest.mark.usefixtures("_both_ways")
@pytest.mark.parametrize(
    ("body", "link"),
    [
        ("<meta charset=koi8-r><title>Я</title><a href=/Я?Я>".encode("koi8-r"), "/%D0%AF?%F1"),
        ("<title>Я</title><a href=/Я?Я>".encode("utf-16"), "/%D0%AF?%D0%AF"),
    ],
)
def test_the_pages_encoding(body, link):
    found = scan(page(body, "text/html"))
    assert (found.title, paths(found.links)) == ("Я", [link])


def test_the_refresh_header_counts_for_any_body_and_knows_no_base():
    headers = [("Refresh", "0; url=n\xe9xt")]
    assert paths(scan(page("<base href=/b/><a href=x>", headers=headers)).links) == ["/d/n%E9xt", "/b/x"]
    assert paths(scan(page("<a href=x>", "text/plain", headers)).links) == ["/d/n%E9xt"]


@pytest.mark.parametrize(
    ("body", "lines", "nofollow"),
    [
        ("<meta name=Robots content='noindex,NoFollow'>", [], True),
        ("<meta content=none name=celeriac>", [], True),
        ("<meta name=robots content='noindex, max-image-preview: none'>", [], False),
        ("<meta name=otherbot content=nofollow><a rel=nofollow href=x>", [], False),
        ("", ["noindex nofollow"], True),
        ("", ["Celeriac: none"], True),
        ("", ["otherbot: noindex, nofollow"], False),
        ("", ["otherbot: noindex", "nofollow"], True),
        ("", ["unavailable_after: Friday, 01-Jan-27 10:00:00 GMT, nofollow"], True),
    ],
)
def test_nofollow(body, lines, nofollow):
    scanned = scan(page(body, headers=[("X-Robots-Tag", line) for line in lines]))
    assert read_directives(scanned.meta_tags).nofollow is nofollow


@pytest.mark.parametrize(
    ("body", "lines", "nofollow", "noindex"),
    [
        ("<meta name=GARDENBOT content=nofollow>", [], True, False),
        ("<meta name=celeriac content=noindex><meta name=robots content=nofollow>", [], True, True),
        ("<meta name=garden content=none><meta name=mozilla content=none>", [], False, False),
        ("", ["otherbot: nofollow, GardenBot: noindex"], False, True),
        ("", ["gardenbot: none"], True, True),
    ],
)
def test_directives_may_name_the_crawls_own_agent(body, lines, nofollow, noindex):
    extractor = Extractor(Spec(user_agent="Mozilla/5.0 (compatible; GardenBot/2.0)"))
    response = page(body, headers=[("X-Robots-Tag", line) for line in lines])
    assert extractor.directives(response) == Directives(nofollow=nofollow, noindex=noindex)
    assert extractor.may_follow(response) is not nofollow


def test_the_agent_that_counts_is_the_one_sent_to_the_origin():
    extractor = Extractor(Spec(user_agent="usual"), agent_for={AT: "360Spider/1"}.get)
    assert extractor.may_follow(page("<meta name=usual content=nofollow>"))
    assert not extractor.may_follow(page("", headers=[("X-Robots-Tag", "360spider: nofollow")]))


@pytest.mark.usefixtures("_both_ways")
def test_assets():
    body = """<base href=/s/><link rel="Shortcut Icon" href=i><link rel=stylesheet href=c><link rel=preconnect href=no>
        <script src=j></script><img src="" srcset="w,1 1x,w2, w3 3x"><video src=v poster=p><source src=v></video>
        <img src="data:image/gif;base64,AA"><object data=o></object><a href=no>"""
    assert paths(assets(page(body))) == [f"/s/{name}" for name in ("i", "c", "j", "w,1", "w2", "w3", "v", "p", "o")]


def test_only_distinct_links_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(html, "MAX_LINKS", 2)
    body = "<a href=a><a href=./a><a href=b#1><a href=b#2>"
    assert len(scan(page(body)).links) == 2
    with pytest.raises(TooManyLinks, match="more than 2"):
        scan(page(body + "<a href=c>"))


def test_a_long_base_cannot_multiply_a_page():
    with pytest.raises(TooManyLinks, match="base URL"):
        scan(page(f"<base href=/{'x' * 100_000}/>" + "".join(f"<a href={n}>" for n in range(1000))))


@pytest.mark.parametrize(
    "body",
    [
        pytest.param("<div>" * 25_000 + "</span>" * 25_000, id="nesting"),
        pytest.param("".join(f"<p><b id={n}>" for n in range(20)) + "<p>x" * 50_000, id="reopened-formatting"),
        pytest.param(f"<p><a href='#{'x' * 500_000}'>" + "<p>x" * 5000, id="reopened-link"),
    ],
)
def test_a_page_that_would_swell_as_a_tree_is_read_by_tokens(body):
    found, _ = tags.find_tags(body + "<a href=/end>", frozenset("a"))
    assert all(isinstance(tag, Token) for tag in found)
    assert found[-1].attr("href") == "/end"


MARKUP = b"<a href=|<base href=|<img srcset=|<meta charset=|<svg>|<title>|<template>|<script>|<!--|utf-16|//|?|&#|'|>"


@settings(max_examples=300)
@given(st.lists(st.sampled_from(MARKUP.split(b"|")) | st.binary(max_size=6), max_size=20).map(b"".join))
def test_no_bytes_make_it_raise(body):
    """The one known exception, a panic inside w3lib, is pinned in test_response."""
    response = page(body, "text/html")
    found = scan(response).links + assets(response)
    with patch.object(tags, "_MAX_TAGS_IN_TREE", 0):
        found += scan(response).links + assets(response)
    assert all(url.startswith(("http://", "https://")) for url in found)


@pytest.mark.parametrize(
    ("content_type", "wanted"),
    [("Text/HTML;x=y", True), ("application/xhtml+xml", True), ("", True), ("*/*", True), ("text/plain", False)],
)
def test_is_html(content_type, wanted):
    assert is_html({"Content-Type": content_type}) is wanted


def test_looks_like_html():
    assert all(map(looks_like_html, [b"\n<!DOCTYPE HTML>", b"\xef\xbb\xbf<p>", b"<?xml version='1.0'?>\n<html>"]))
    assert not any(map(looks_like_html, [b"", b"%PDF-1.7 <html>", b"<?xml version='1.0'?><rss>", b"<packet>"]))
