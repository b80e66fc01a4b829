"""These tests cover `--skip noindex`, and the warning that a crawl draws without it."""

import pytest

from celeriac import Request, Response
from celeriac.crawler.features import noindex
from celeriac.crawler.features.warnings import Totals
from tests.support.sites import Answer, html

TAG = '<meta name="robots" content="noindex">'
SPIDER = """
from celeriac import Spider

class Titles(Spider):
    def parse(self, response):
        yield {"title": response.css("title::text").get()}
        yield from map(response.follow, response.css("a::attr(href)").getall())
"""


def hidden_home():
    return {"/": html("Home", "/a", "/b", extra=TAG), "/a": html("A"), "/b": html("B", extra=TAG)}


def test_only_pages_that_ask_this_crawler_are_skipped(command, site, name):
    skipped = {
        "/meta": html("Meta", extra=TAG),
        "/none": html("None", extra="<META CONTENT=None NAME=Robots>"),
        "/ours": html("Ours", extra="<meta name=gardenbot content='noarchive, noindex'>"),
        "/late": html("Late", extra=f"<meta name=config content=none><p>{'é' * 5000}</p>{TAG}"),
        "/utf-16": Answer(f"<title>Wide</title>{TAG}".encode("utf-16"), kind="text/html; charset=utf-16"),
        "/header": Answer("<title>Header</title>", headers={"X-Robots-Tag": ["noarchive", "GardenBot: none"]}),
    }
    stored = {
        "/comment": html("Comment", extra=f"<!-- {TAG} -->"),
        "/other": html("Other", extra='<meta name="otherbot" content="noindex">'),
        "/preview": html("Preview", extra='<meta name="robots" content="max-image-preview:none">'),
        "/theirs": Answer("<title>Theirs</title>", headers={"X-Robots-Tag": "otherbot: noindex"}),
    }
    web = site({"/": html("Home", *skipped, *stored), **skipped, **stored})
    ran = command.crawl(web.url, "--skip", "noindex", "--user-agent", "GardenBot/2.0", "--name", name)
    assert sorted(ran.titles) == ["Comment", "Home", "Other", "Preview", "Theirs"]
    assert command.reasons(name) == dict.fromkeys(skipped, "noindex")


@pytest.mark.parametrize(
    "args",
    [("junk",), ("noindex", "--ignore-robots"), ("noindex", "--spider", "titles.py")],
    ids=["junk", "ignore-robots", "spider"],
)
def test_a_skipped_page_is_followed_but_not_stored(bare, shared, monkeypatch, site, name, tmp_path, args):
    (tmp_path / "titles.py").write_text(SPIDER)
    if "--spider" not in args:  # The shared fleet runs only registered spiders.
        monkeypatch.setenv("CELERIAC_REDIS_URL", shared.redis.url)
    assert bare.crawl(site(hidden_home()).url, "--fail-on", "warning", "--skip", *args).titles == ["A"]


def test_changed_only_does_not_remember_a_skipped_page(command, site, name):
    words = (site(hidden_home()).url, "--changed-only", "--name", name)
    assert command.crawl(*words, "--skip", "noindex").titles == ["A"]
    assert sorted(command.crawl(*words).titles) == ["B", "Home"]


def test_check_links_still_checks_a_skipped_page(command, site, name):
    web = site({"/": html("Home", "/a", extra=f'{TAG}<img src="/lost.png">'), "/a": html("A")})
    command.crawl(web.url, "--skip", "noindex", "--check-links", "--name", name)
    assert command.reasons(name) == {"/": "noindex", "/lost.png": "http-status"}


def test_without_the_option_all_is_stored_and_the_crawl_warns(command, site, name):
    ran = command.crawl(site(hidden_home()).url, "--name", name, "--fail-on", "noindex", status=3)
    detail = "2 of 3 stored pages ask not to be indexed; --skip noindex leaves them out"
    assert sorted(ran.titles) == ["A", "B", "Home"]
    assert command.reasons(name) == {}
    assert command.status(name)["warnings"] == [{"kind": "noindex", "domain": None, "detail": detail}]


@pytest.mark.parametrize(
    ("count", "pages", "reason", "said"),
    [
        (9, 9, None, []),
        (10, 19, None, ["10 of 19"]),
        (10, 20, None, []),
        (3, 3, "requested", []),
        (3, 3, "finished", ["3 of 3"]),
        (12, 11, None, ["11 of 11"]),
        (0, 0, "finished", []),
    ],
)
def test_the_warning_needs_most_pages_and_more_than_an_early_handful(count, pages, reason, said):
    found = noindex.Noindex.warnings(Totals({"noindex pages": count}, pages, reason))
    assert [each.detail.partition(" stored")[0] for each in found] == said


def test_a_page_with_no_such_tag_is_neither_decoded_nor_parsed():
    body = b'<meta name="robots" content="index, follow"><p style="display:none">What noindex means</p>'
    response = Response(Request("http://127.0.0.1/"), body=body)
    assert noindex._likely_meta_tags(response) == []
    assert (response._text, response._scanned) == (None, None)
