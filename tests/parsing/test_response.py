import subprocess
import sys

import pytest

from celeriac.crawler.request import Request
from celeriac.crawler.response import Response
from celeriac.settings.errors import BadInput


def answer(body, content_type="text/html", **options):
    headers = {"content-type": content_type} if content_type else {}
    return Response(Request("http://a.example/d/p", **options), 200, headers, body)


@pytest.mark.parametrize(
    ("body", "content_type", "encoding", "text"),
    [
        (b"\xef\xbb\xbf\xc3\xa5", "text/html; charset=koi8-r", "utf-8", "å"),
        (b"<meta charset=utf-8>\x80", "text/html; charset=latin1", "cp1252", "<meta charset=utf-8>€"),
        (b"<meta charset=koi8-r>\xf1", "text/html; charset=junk", "koi8-r", "<meta charset=koi8-r>Я"),
        (b"\xc3\xa5<meta char", None, "utf-8", "å<meta char"),
    ],
)
def test_text(body, content_type, encoding, text):
    assert answer(body, content_type).encoding == encoding
    assert answer(body, content_type).text == text


def test_a_page_with_no_charset_that_is_cut_right_after_meta():
    assert answer(b"<title>T</title><meta").scanned.title == "T"
    assert answer(b"\xc3\xa5<META").encoding == "utf-8"


def test_content_type_and_meta():
    assert answer(b"", "Text/HTML ; charset=x").content_type == "text/html"
    assert answer(b"", None).content_type is None
    assert answer(b"", meta={"a": 1}).meta == {"a": 1}


def test_selectors_see_what_follows_the_end_of_the_page():
    response = answer(b"<html><body><p>1</p></body></html><p>2</p></html><html><body><p>3</p></body></html>")
    assert response.css("body > p::text").getall() == ["1", "2", "3"]
    assert len(response.css("html, body")) == 2
    assert response.xpath("//p[. = $n]/text()", n="2").get() == "2"
    assert response.selector is response.selector


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        pytest.param(b"<div>" * 1000 + b"<p>x", "text/html", id="deep"),
        (b'<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><p>x</p></html>', "application/xhtml+xml"),
    ],
)
def test_css(body, content_type):
    assert answer(body, content_type).css("p::text").getall() == ["x"]


def test_an_empty_body_selects_nothing():
    assert answer(b"").css("p") == answer(b"", "text/xml").css("p") == []


def test_xml():
    body = b'<?xml version="1.0" encoding="iso-8859-1"?><rss><link>\xe9</link><pubDate>now</pubDate></rss>'
    assert answer(body, "application/rss+xml").xpath("//link/text() | //pubDate/text()").getall() == ["é", "now"]


def test_json():
    response = answer('\ufeff{"a": ["é"]}'.encode(), "application/json")
    assert response.json() == {"a": ["é"]}
    assert response.selector.jmespath("a[0]").get() == "é"
    with pytest.raises(ValueError, match="Expecting value"):
        answer(b"<p>").json()


def test_follow():
    response = answer(b"<base href=/b/>", "text/html; charset=latin1", jar="ann", meta={"a": 1})
    request = response.follow("x?é#y", "item", data={"q": 1}, priority=2)
    assert (request.url, request.callback, request.jar) == ("http://a.example/b/x?%E9", "item", "ann")
    assert (request.method, request.body, request.priority, request.meta) == ("POST", b"q=1", 2, {})
    assert response.follow("x", jar="bob").jar == "bob"
    assert response.follow("mailto:ann").url == "mailto:ann"
    with pytest.raises(BadInput, match="not None"):
        response.follow(None)


def test_only_html_has_a_base():
    assert answer(b'["<base href=/b/>"]', "application/json").follow("x").url == "http://a.example/d/x"


def test_a_plain_crawl_loads_no_selector_library():
    code = """
import sys
from celeriac.crawler.parsing.robots import Robots
from celeriac.crawler.request import Request
from celeriac.crawler.response import Response
assert Response(Request("http://a/"), body=b"<a href=b>").scanned.links == ["http://a/b"]
assert Robots(b"", "celeriac").allows("http://a/b")
assert not {"lxml", "parsel"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
