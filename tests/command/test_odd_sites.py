"""What real servers send, through all three stages."""

import gzip

import brotli

from tests.support.sites import Answer, html, moved


def test_titles_survive_every_charset_and_coding(command, site):
    page = "<title>Сельдерей</title>"
    routes = {
        "/header": Answer(page.encode("koi8-r"), kind="text/html; charset=KOI8-R"),
        "/meta": Answer(f"<meta charset=x-cp1251>{page}".encode("cp1251"), kind="text/html"),
        "/bom": Answer(page.encode("utf-16"), kind="text/html; charset=latin-1"),
        "/untyped": Answer(f"<html>{page}", kind=None),
        "/xhtml": Answer(f'<html xmlns="http://www.w3.org/1999/xhtml">{page}</html>', kind="application/xhtml+xml"),
        "/gzip": Answer(gzip.compress(page.encode()), headers={"Content-Encoding": "gzip", "X-Odd": "\xff\xfe"}),
        "/brotli": Answer(brotli.compress(page.encode()), headers={"Content-Encoding": "br"}),
    }
    web = site({"/": html("Сельдерей", *routes), **routes})
    assert command.crawl(web.url).titles == ["Сельдерей"] * 8


def test_every_kind_of_link_is_requested_as_a_browser_would_send_it(command, site):
    body = (
        '<base href="/base/"><meta http-equiv=Refresh content="0; URL=refreshed"><a href="http://[bad">bad</a>'
        '<A HREF=" a[1]?x=1&amp;y=%\n">x</A><map><area href=../área></map><iframe src=framed></iframe>'
        + "<div>" * 3000
        + "<a href=deep></html><a href=/raw>"
    )
    web = site({"/": Answer(body, headers={"Refresh": "5;url=/header"}), "/raw": moved("/caf\xe9 x")})
    command.crawl(web.url)
    inside = [f"/base/{rest}" for rest in ("refreshed", "a[1]?x=1&y=%", "framed", "deep")]
    assert sorted(web.paths) == sorted(["/", "/header", "/%C3%A1rea", "/raw", "/caf%E9%20x", *inside])


def test_no_page_costs_another(command, site, name):
    routes = {
        "/empty": Answer(""),
        "/binary": Answer(bytes(range(256))),
        "/cut": Answer("<a href=/x><meta", kind="text/html"),
    }
    web = site({"/": html("Home", *routes, "/last"), "/last": html("Last"), "/x": html("X"), **routes})
    stored = {record["url"].removeprefix(web.origin) for record in command.crawl(web.url, "--name", name).records}
    assert stored >= {"/", "/empty", "/binary", "/last"}
    assert "/cut" in stored | command.reasons(name).keys()


def test_xhtmls_empty_elements_hide_no_text(command, site):
    web = site({"/": Answer('<html><head><script src="a"/></head><h1>B</h1></html>', kind="application/xhtml+xml")})
    [record] = command.crawl(web.url, "--extract", "text,markdown").records
    assert (record["text"].strip(), record["markdown"].strip()) == ("B", "# B")


def test_a_sitemap_that_was_compressed_twice_is_read(command, site):
    web = site({"/": html("Home"), "/a": html("A")})
    web.routes["/sitemap.xml"] = Answer(gzip.compress(gzip.compress(f"{web.origin}/a\n".encode())))
    assert command.crawl(web.url, "--sitemaps").titles == ["A", "Home"]
