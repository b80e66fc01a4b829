"""`--skip duplicate`."""

import secrets
import time
from urllib.parse import quote

import pytest

import celeriac
from celeriac.crawler.features.duplicates.content import content_of
from tests.command.support import Held
from tests.support.fleets import until
from tests.support.sites import Answer, html, moved

SITE = "https://shop.example"
NOW = 1_800_000_000  # 2027-01-15 08:00:00 UTC
PROSE = "<p>Sow the beans in May, once the soil is warm, and water them well.</p>" * 4


def are_copies(one, other, paths=("/a", "/b"), prose=PROSE):
    digests = []
    for body, path in zip((one, other), paths, strict=True):
        response = celeriac.testing.response(SITE + path, prose + body)
        content = content_of(response, NOW)
        digests.append(set(content.digests if content else ()))
    return bool(digests[0] & digests[1])


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ('<form><input type="hidden" name="x" value="{}"></form>', "abc", "def"),
        ('<script nonce="{0}">var started = "{0}"</script><!-- {0} -->', "abc", "def"),
        ('<script type="application/json">{{"csrfToken": "{}"}}</script>', "abc", "def"),
        ('<a href="/cart?PHPSESSID={0}">Cart</a><a href="/x;jsessionid={0}">X</a>', "abc", "def"),
        ('<a href="/cart?n=1&amp;sid={0}">Cart</a><img src="/logo.png?token={0}">', "kqzlwe", "91ab07"),
        ("<p>Page generated in {} s</p>", "0.02", "0.131"),
        ("<p>Generated at {}</p>", "2020-01-01 10:00:01", "2020-01-02 11:30:59"),
        ("<p>Stand: {}</p>", "08:00:01", "08:00:07"),
        ("<p>Stand: 15.01.2027 {}</p>", "13:00:01", "13:00:07"),
        ("<p>Now {}</p>", f"{NOW}.25", f"{NOW + 3}.5"),
        ("<footer>Erstellt in {} Sekunden</footer>", "0,02", "0,4"),
        ("<p>Request ID: {}</p>", "8f3a77c1", "0b9e4d22"),
        ("<p>You are at {}.</p>", "/a", "/b"),
        ('<a href="{0}#top">Top</a><p>Printed from {0}</p>', f"{SITE}/a", f"{SITE}/b"),
        ('<a href="/login?next={}">Log in</a>', "%2Fa", "%2Fb"),
        ('<nav><a href="/a">A</a></nav>{}', "", ""),
        ('<!-- <img src="/{0}.jpg"> --><script>show(\'<input value="{0}">\')</script>', "one", "two"),
        ("<p>Beans</p>" * 100 + "<p>Page generated\n in <b>{}</b> s</p>", "0.02", "0.131"),
    ],
)
def test_what_changes_with_each_request_makes_no_other_page(template, one, other):
    assert are_copies(template.format(one), template.format(other))


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("<b>{}</b>", "1.50", "1.60"),
        ("<aside>{} EUR</aside>", "1.50", "1.60"),
        ("<title>{}</title>", "/a", "/b"),
        ('<img src="{}.jpg">', "/a", "/b"),
        ('<video src="/{}.mp4"></video>', "one", "two"),
        ('<iframe src="/{}"></iframe>', "one", "two"),
        ('<svg><path d="M0 0L{}"/></svg>', "1 2", "2 1"),
        ('<div style="background: url(/{}.jpg)"></div>', "one", "two"),
        ('<img alt="a > b" src="/{}.jpg">', "one", "two"),
        ("<table><tr><td>{}</table>", "1<td>23", "12<td>3"),
        ('<a href="/story?sid={}">Next</a>', "1234567", "1234568"),
        ('<input name="q" value="{}">', "one", "two"),
        ('<script type="application/ld+json">{{"price": {}}}</script>', 1, 2),
        ("<p>Starts at {}</p>", "2027-01-15 10:00:00", "2027-01-15 11:00:00"),
        ("<p>Won in {} s</p>", "9.58", "9.69"),
        ("<p>The plant generated {} kWh</p>", 500, 600),
        ("<p>Commit {}</p>", "8f3a77c1" * 5, "0b9e4d22" * 5),
        ("<p>Session: {}</p>", "Composting", "Pruning"),
        ("<p>Pull request id {}</p>", "1234567", "1234568"),
    ],
)
def test_a_small_difference_makes_another_page(template, one, other):
    assert not are_copies(template.format(one), template.format(other))


@pytest.mark.parametrize(
    "body",
    [
        '{"in_stock": true}',
        '<title>App</title><nav>Shop</nav><div id="app">Loading</div><script src="/app.js"></script>',
        '<title>Book</title><frameset><frame src="text.html"></frameset>',
        PROSE + '<img src="photo.jpg">',
    ],
)
def test_the_same_bytes_are_not_always_the_same_page(body):
    assert not are_copies(body, body, ("/one/", "/two/"), prose="")


def article(title, canonical=None, *links, after=0):
    def answer(visit):
        head = f'<link rel="canonical" href="{canonical}">' * bool(canonical)
        tokens = f'<meta name="t" content="{secrets.token_hex()}"><a href="/?next={quote(visit.path)}" hidden></a>'
        return html(title, *links, extra=f"{head}{PROSE}{tokens}<p>Generated in {time.time() % 1} s</p>", after=after)

    return answer


def stored(command, web, *args):
    ran = command.crawl(web.url, "--skip", "duplicate", "--exclude", "next=", *args)
    return sorted(record["url"].removeprefix(web.origin) for record in ran.records)


def test_one_of_many_copies_is_stored_and_none_is_fetched_twice(command, site, name):
    copies = {f"/{n}/": article("Copy", None, "more") for n in range(12)}
    below = {f"/{n}/more": html(f"More {n}") for n in range(12)}
    web = site({"/": html("Home", *copies)} | copies | below)
    paths = stored(command, web, "--name", name)
    [kept] = set(paths) & set(copies)
    assert paths == sorted(["/", kept, *below])
    assert sorted(web.paths) == sorted(web.routes)
    assert command.reasons(name) == dict.fromkeys(set(copies) - {kept}, "duplicate")
    [said] = command.ask("explain", name, web.origin + min(set(copies) - {kept}))
    assert (said["outcome"], said["reason"], said["target"]) == ("skipped", "duplicate", web.origin + kept)


@pytest.mark.parametrize("limit", [(), ("--max-depth", 2), ("--dedup", "bloom")], ids=["plain", "levels", "bloom"])
def test_the_canonical_url_is_kept_however_late_it_comes(command, site, limit):
    routes = {"/print/slow": article("Slow", "/slow"), "/slow": article("Slow", "/slow", after=0.4)}
    routes |= {"/print/deep": article("Deep", "/deep"), "/list": html("List", "/deep"), "/deep": article("Deep")}
    routes |= {"/first": article("Chain", "/second"), "/second": article("Chain", "/last"), "/last": article("Chain")}
    web = site(routes | {"/": html("Home", "/print/slow", "/slow", "/print/deep", "/list", "/first")})
    assert stored(command, web, *limit) == ["/", "/deep", "/last", "/list", "/slow"]


def test_a_wrong_canonical_loses_no_page_and_adds_none(command, site, name):
    elsewhere = site()
    targets = "/", "/differs", "/missing", "/moves", "/closed/copy", "/next=excluded", elsewhere.url, "mailto:x"
    wrong = {f"/wrong/{n}": article(f"Own {n}", target) for n, target in enumerate(targets)}
    circle = {f"/circle/{n}": article("Circle", f"/circle/{(n + 1) % 3}") for n in range(3)}
    web = site(wrong | circle | {"/": html("Home", *wrong, *circle), "/differs": article("Other")})
    web.routes |= {"/moves": moved("/wrong/3"), "/robots.txt": Answer("User-agent: *\nDisallow: /closed/")}
    paths = stored(command, web, "--name", name)
    assert [path for path in paths if path not in circle] == sorted(["/", *wrong])
    assert len(paths) == len(wrong) + 2
    assert set(command.reasons(name).values()) == {"duplicate"}
    assert not elsewhere.everything
    assert "/closed/copy" not in web.paths


def test_copies_use_up_none_of_the_budget(command, site):
    routes = {f"/{n}/{copy}": article(f"N{n}", f"/{n}/2") for n in range(8) for copy in range(3)}
    paths = stored(command, site(routes | {"/": html("Home", *routes)}), "--max-pages", 5)
    assert len(paths) == 5
    assert all(path.endswith("/2") for path in paths[1:])


def test_the_same_copy_is_kept_night_after_night(command, site, name):
    def night():
        ran = command.crawl(web.url, "--skip", "duplicate", "--changed-only", "--name", name)
        return {record["url"].removeprefix(web.origin): record["change"] for record in ran.records}

    def version(number, after=0):
        answer = Answer(f"{PROSE}{number}", headers={"ETag": f'"{number}"'}, after=after)
        return lambda visit: (
            Answer(status=304, after=after) if visit.headers["If-None-Match"] == f'"{number}"' else answer
        )

    web = site({"/": html("Home", "/a"), "/a": version(1)})
    assert night() == {"/": "new", "/a": "new"}
    web.routes |= {"/": html("Home", "/b", "/a"), "/a": version(1, after=0.5), "/b": version(1)}
    assert night() == {"/": "changed"}
    assert night() == {}
    web.routes |= {"/a": version(2, after=0.3), "/b": version(2)}
    assert night() == {"/a": "changed"}
    del web.routes["/a"]
    assert night() == {"/a": "gone", "/b": "new"}
    assert night() == {}


SPIDER = """
import celeriac

def refuse(item, spider):
    if item["url"].endswith("/pipeline"):
        raise ValueError("no")
    return item

class Picky(celeriac.Spider):
    name = "picky"
    pipelines = [refuse]

    def parse(self, response):
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href, self.read, meta={"shelf": href} if "shelf" in href else {})

    def read(self, response):
        if response.url.endswith("/raises"):
            raise ValueError("no")
        yield {"url": response.url, "colour": response.url.partition("colour=")[2], **response.meta}
"""


def test_a_spider_loses_no_item_and_a_kill_stores_no_copy(site, fleet):
    spider = fleet.shell.write("picky.py", SPIDER)
    routes = {"/raises": article("One"), "/one": article("One", "/raises")}
    routes |= {"/pipeline": article("Two"), "/two": article("Two", "/pipeline")}
    routes |= dict.fromkeys(["/shelf/1", "/shelf/2", "/hat?colour=red", "/hat?colour=blue"], article("Same"))
    routes |= {"/print": article("Late", "/late"), "/late": (late := Held(article("Late")))}
    routes["/late"] = lambda visit: late(visit)(visit)
    web, victim = site(routes | {"/": html("Home", *routes)}), fleet.worker("--spiders", spider)
    crawl = fleet.crawl(web.url, spider="picky", skip=["duplicate"])
    late.wait()
    until(lambda: crawl.status().pages >= 7, "all but the last two")
    victim.kill()
    fleet.worker("--spiders", spider)
    late.let_go()
    paths = sorted(item["url"].removeprefix(web.origin) for item in fleet.finish(crawl))
    assert paths == sorted(set(routes) - {"/raises", "/pipeline", "/print"})
