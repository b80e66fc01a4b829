"""`celeriac try` and `celeriac.testing`: a spider with no fleet."""

import pytest

import celeriac
from tests.support.sites import Answer, html, moved, plain

SPIDER = """
import celeriac
from celeriac import pipelines

def sign(request, send, spider):
    request.headers["X-Key"] = spider.args["key"]
    return send(request)

class Shop(celeriac.Spider):
    middlewares = [sign]
    pipelines = [pipelines.drop_repeats("title")]

    def check_url(self, url):
        return "secret" not in url

    def parse(self, response):
        yield from [{"title": response.css("title::text").get()}] * 2
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href, self.broken, meta={"n": 1})

    def broken(self, response):
        yield response.meta["absent"]

    def store(self, items):
        raise AssertionError
"""


def test_try_prints_items_and_requests_and_fetches_nothing_more(shell, site):
    page = html("Shop", "p1", "/secret", "http://other.example/")
    web = site({"/": moved("/shop/", headers={"Set-Cookie": "a=1"}), "/shop/": page})
    ran = shell.run("try", web.url, "--spider", shell.write("shop.py", SPIDER), "--arg", "key=k", "--json")
    request = {"method": "GET", "callback": "broken", "meta": {"n": 1}, "priority": 0}
    links = {web.url + "shop/p1": None, web.url + "secret": "rejected", "http://other.example/": "scope"}
    assert ran.records == [
        {"item": {"title": "Shop"}},
        *({"request": request | {"url": url, "skipped": reason}} for url, reason in links.items()),
    ]
    assert ran.err == f"200 {web.url}shop/: 1 item and 1 dropped, 3 requests\n"
    assert [(visit.path, visit.headers["X-Key"], visit.headers["Cookie"]) for visit in web.visits] == [
        ("/", "k", None),
        ("/shop/", "k", "a=1"),
    ]
    assert not (shell.folder / ".celeriac").exists()


def test_try_takes_a_spec_and_a_pages_text_stays_text(shell, site):
    web = site({"/": Answer("<h1>a\x9b2Jb</h1>")})
    ran = shell.run("try", web.url, "--spec", shell.write("spec.toml", '[[rules]]\nfields = {name = "h1::text"}'))
    assert ran.out.startswith('item {"')
    assert "2Jb" in ran.out
    assert "\x9b" not in ran.out


@pytest.mark.parametrize(
    ("path", "more", "status", "said"),
    [
        ("", ["--callback", "broken"], 1, "KeyError: 'absent' (shop.py, line 22, in broken)"),
        ("", ["--callback", "borken"], 2, "did you mean 'broken'"),
        ("gone", [], 1, "the answer is 404"),
        ("closed", [], 1, "--ignore-robots"),
    ],
)
def test_try_says_what_went_wrong_in_its_last_line(shell, site, path, more, status, said):
    web = site({"/": html("Home"), "/robots.txt": plain("User-agent: *\nDisallow: /closed")})
    spider = shell.write("shop.py", SPIDER)
    *traceback, line = shell.run(
        "try", web.url + path, "--spider", spider, "--arg", "key=k", *more, status=status
    ).err.splitlines()
    assert said in line
    assert any('yield response.meta["absent"]' in each for each in traceback) == ("KeyError" in said)
    assert "/closed" not in web.paths


class Plain(celeriac.Spider):
    options = {"args": {"a": 1, "b": 2}, "extract": "text"}


def test_a_spider_runs_on_a_made_up_response():
    page = celeriac.testing.response("https://a.example/x/", "<title>Été</title><p>Hot <a href=y>day</a>", depth=2)
    request, record = Plain().parse(page)
    assert request.url == page.urljoin("y") == "https://a.example/x/y"
    assert (record["title"], record["depth"], record["text"]) == ("Été", 2, "Hot day")
    assert Plain(args={"b": 3}).args == {"a": 1, "b": 3}
    with pytest.raises(AttributeError, match="only in a running crawl"):
        Plain().crawl.stop()


def test_a_response_from_a_file_has_its_type_and_its_own_encoding(tmp_path):
    (page := tmp_path / "page").write_bytes("<meta charset=koi8-r><h1>Да</h1>".encode("koi8-r"))
    (feed := tmp_path / "feed.xml").write_text("<rss><link>here</link><pubDate>now</pubDate></rss>")
    assert celeriac.testing.response("https://a.example/", page).css("h1::text").get() == "Да"
    assert celeriac.testing.response("https://a.example/", feed).xpath("//pubDate/text()").get() == "now"


def test_try_refuses_what_a_crawl_would_and_warns_of_options_that_do_nothing(shell, site):
    robots = Answer("User-agent: *\nDisallow: /shut", kind="text/plain")
    web = site({"/": html("Home", "/shut"), "/robots.txt": robots, "/logo": Answer(b"\x89PNG", kind=None)})
    shell.write("own.py", "import celeriac\nclass Own(celeriac.Spider):\n    def extract(self, response): pass")
    ran = shell.run("try", web.url, "--spider", "own.py", "--extract", "text")
    assert "/shut skipped=robots" in ran.out
    assert "extract will do nothing unless Own.extract calls super().extract" in ran.err
    assert "would not parse" in shell.run("try", f"{web.origin}/logo", status=1).err


def test_what_a_feature_adds_to_an_item_outlasts_a_pipeline_as_in_a_crawl(shell, site):
    source = "import celeriac\nclass Own(celeriac.Spider):\n    pipelines = [lambda item, spider: {'own': 1}]\n"
    options = "--fetcher", "browser", "--extract", "screenshot", "--files", "shots", "--json"
    ran = shell.run("try", site({"/": html("Home")}).url, "--spider", shell.write("own.py", source), *options)
    assert [sorted(record["item"]) for record in ran.records] == [["own", "screenshot"]]
