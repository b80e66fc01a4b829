import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from celeriac.crawler.parsing import sitemaps
from celeriac.crawler.parsing.sitemaps import SitemapTooLarge, read_sitemap
from celeriac.crawler.parsing.xml import Tag, events

AT = "http://a.example"
TWO = "<urlset><url><loc>/1</loc></url><url><loc>/2</loc></url></urlset>"


def paths(body):
    body = body if isinstance(body, bytes) else body.encode()
    return [listed.url.removeprefix(AT) for listed in read_sitemap(body, AT + "/sitemap.xml")]


@pytest.mark.parametrize(
    "body",
    [
        TWO,
        TWO.encode("utf-16"),
        f"<br />\n<b>Warning</b>: a < b<br />\n<?xml version='1.0'?>{TWO}\0<script>",
        gzip.compress(TWO.encode(), mtime=0) + b"junk",
        gzip.compress(TWO.encode(), mtime=0)[:-6],
        gzip.compress(TWO[:4].encode(), mtime=0) + gzip.compress(TWO[4:].encode(), mtime=0),
        "<s:urlset><s:url><s:loc>\n /1\n</s:loc></s:url><s:url><s:loc><![CDATA[/2]]></s:loc></s:url></s:urlset>",
        "<urlset><url><loc>/1</loc><url><loc/></url><!-- <url><loc>/no</loc></url> --><url><loc>/2</loc><url><loc>/cu",
        "<urlset><url><i:loc>/no</i:loc><image><loc>/no</loc></image><loc>/1</loc></url><url><loc>/2</loc></url>",
        f"\ufeff{AT}/1\r\n# note\r\n\r\nftp://a.example/\r  {AT}/2",
        "<rss><channel><link>/no</link><image><url>/no</url></image><item><a:link href='/no'/><link>/1</link></item>"
        "<item><title>T</title><link>/2</link></item></channel></rss>",
        "<feed><link href='/no'/><entry><link rel='edit' href='/no'/><link href='/1'/></entry>"
        '<entry><source><link href="/no"/></source><link href="/2" rel="alternate"></link></entry></feed>',
    ],
    ids=lambda body: ascii(body[:30]),
)
def test_forms(body):
    assert paths(body) == ["/1", "/2"]


def test_an_index_lists_sitemaps():
    body = f"<sitemapindex><sitemap><loc>1.gz</loc></sitemap><sitemap> {AT}/2 </sitemap></sitemapindex>"
    assert list(read_sitemap(body.encode(), AT + "/s/")) == [(AT + "/s/1.gz", True), (AT + "/2", True)]
    assert not any(listed.is_sitemap for listed in read_sitemap(TWO.encode(), AT))


def test_only_xmls_own_entities_are_replaced():
    body = '<!DOCTYPE x [<!ENTITY e "boom">]><urlset><url><loc>/?a&amp;b&copy=&#x31;&e;</loc></url></urlset>'
    assert paths(body) == ["/?a&b&copy=1&e;"]


def test_a_declared_encoding():
    assert paths(b'<?xml version="1.0" encoding="latin1"?><urlset><url><loc>/\xe9</loc>') == ["/%C3%A9"]


def test_an_error_page_lists_nothing():
    assert paths(f"<html><body>Try\n{AT}/1\n</body></html>") == []


@pytest.mark.parametrize("size", [1, 2, 7])
def test_chunks_may_end_anywhere(size):
    text = "<a b='c'>d&amp;e<!-- <f> --><![CDATA[<g>]]></a>"
    chunks = [text[start : start + size] for start in range(0, len(text), size)]
    assert list(events(chunks)) == [Tag("", "a", True, False, " b='c'"), "d&e", "<g>", Tag("", "a", False, True, "")]


def test_long_comments_and_values_cost_no_other_url():
    filler = "x" * 600_000
    start = f"<urlset><!--{filler}<url><loc>/no</loc></url>--><url><loc>/{filler}</loc></url>"
    assert paths(start + TWO) == paths(f"{AT}/1\n{AT}/{filler}\n{AT}/2") == ["/1", "/2"]


def read_past_the_limit(body):
    listed = read_sitemap(body, AT)
    assert [next(listed).url, next(listed).url] == [AT + "/1", AT + "/2"]
    with pytest.raises(SitemapTooLarge):
        next(listed)


def test_too_many_urls(monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_SITEMAP_URLS", 2)
    assert paths(TWO) == ["/1", "/2"]
    read_past_the_limit(TWO.encode() * 2)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("body", [TWO, f"{AT}/1\n{AT}/2\n{AT}/cut"])
def test_too_many_bytes(monkeypatch, pack, body):
    monkeypatch.setattr(sitemaps, "MAX_SITEMAP_BYTES", len(body))
    assert paths(pack(body.encode()))[:2] == ["/1", "/2"]
    read_past_the_limit(pack(body.encode() + b"x"))


PIECES = (
    b"<urlset>|<feed>|<url>|</url>|<loc>|</loc>|<entry>|<link href='|'/>|<![CDATA[|<!--|&#xD800;|&#99999999;|http://"
    b"|\xff\xfe|\x1f\x8b\x08|<?xml version='1.0' encoding='|iso-2022-jp|iso-2022-kr|'?>|\x1b$|<meta"
)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES.split(b"|")) | st.binary(max_size=4)).map(b"".join), st.booleans())
def test_no_bytes_make_it_raise(body, packed):
    listed = read_sitemap(gzip.compress(body) if packed else body, AT)
    assert all(each.url.startswith(("http://", "https://")) for each in listed)
