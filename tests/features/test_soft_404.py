"""`--skip soft-404`."""

import gzip
import secrets
from pathlib import Path

import pytest

from celeriac.crawler.features.soft_404.probes import MAX_SECTIONS
from celeriac.crawler.features.soft_404.sections import MADE_UP_NUMBER, MADE_UP_WORD
from tests.support.sites import Answer, html, moved


def not_found(visit):
    said = f"<h1>Hier ist nichts</h1><p>„{visit.path}“ gibt es nicht. Code {secrets.token_hex(16)}</p>"
    return html("Garten", "/", extra=said)


def real(title, *links):
    return html(title, *links, extra=f"<p>All about {title}.</p>")


def probes(web):
    return [path for path in web.paths if MADE_UP_WORD in path or MADE_UP_NUMBER in path]


@pytest.fixture
def stored(command, name):
    def crawl(web, *args):
        ran = command.crawl(web.url, "--skip", "soft-404", "--name", name, *args)
        return sorted(record["url"].removeprefix(web.origin) for record in ran.records)

    return crawl


def test_pages_that_come_before_the_probes_answer_are_judged_by_it(site, stored, command, name):
    missing = ["/nichts", "/gibt", "/a/b/caf%C3%A9.html", "/item?id=404"]
    web = site({"/": real("Home", "/short", *missing), "/short": html("Garten", "/", extra="<h1>Hier</h1>")})
    web.otherwise = lambda visit: Answer(not_found(visit).body, after=0.5 * (MADE_UP_WORD in visit.path))
    assert stored(web) == ["/", "/short"]
    assert command.reasons(name) == dict.fromkeys(missing, "soft-404")
    assert [web.paths.count(path) for path in missing] == [1] * 4
    assert "cannot exist" in command.ask("explain", name, web.origin + "/gibt")[0]["detail"]


@pytest.mark.parametrize("lost", ["/item?id=7", "/shop/7", "/shop/gone.html", "/de/shop/gone"])
def test_one_application_of_a_site_may_have_its_own_way(site, stored, lost):
    present = lost.replace("7", "8").replace("gone", "hat")
    web = site({"/": real("Home", lost, present), present: real("Hat")})
    web.otherwise = lambda visit: (
        html("Shop", extra="<p>Sold out</p>") if "shop" in visit.path or "item" in visit.path else Answer(status=404)
    )
    assert stored(web) == ["/", present]


@pytest.mark.parametrize("way", ["home", "redirect home", "redirect", "redirect with echo", "slash"])
def test_a_catch_all_is_left_out_and_the_home_page_kept(site, stored, way):
    home = real("Home", "/a", "/old", "/lost", "/lost/too")
    web = site({"/": home, "/a": real("A"), "/old": moved("/new"), "/new": real("New"), "/oops": real("Nothing")})
    web.otherwise = {
        "home": home,
        "redirect home": moved("/"),
        "redirect": moved("/oops"),
        "redirect with echo": lambda v: not_found(v) if "?" in v.path else moved(f"/sorry?from={v.path}"),
        "slash": lambda v: not_found(v) if v.path.endswith("/") else moved(v.path + "/"),
    }[way]
    assert stored(web) == ["/", "/a", "/new"]


def test_what_an_application_falls_back_on_is_kept(site, stored):
    def application(visit):
        path, _, value = visit.path.partition("=")
        if path.startswith("/list"):
            return real(f"List {min(int(value), 3) if value.isdigit() else 1}")
        if path.startswith("/strict"):
            return real(f"Strict {min(int(value), 3)}") if value.isdigit() else Answer(status=400)
        if path.startswith(("/contact", "/red-hat")):
            return real(path[1:8])
        if path.startswith("/item/"):
            return real("Hat") if path.startswith("/item/12/") else Answer(status=404)
        return Answer('<title>App</title><div id="app"></div><script src="/app.js"></script>')

    paths = [f"/{name}?page={n}" for name in ("list", "strict") for n in (1, 2, 3)]
    paths += ["/contact?ref=home", "/red-hat/p", "/item/12/hat", "/app"]
    web = site({"/": real("Home", *paths)})
    web.otherwise = application
    assert stored(web) == sorted(["/", *paths])


def test_no_page_waits_for_a_probe_that_differs_from_another_only_in_spelling(site, stored):
    web = site({"/": real("Home", "/docs/a", "/docs/b/"), "/docs/a": real("A"), "/docs/b/": real("B")})
    assert stored(web) == ["/", "/docs/a", "/docs/b/"]
    assert {f"/docs/{MADE_UP_WORD}", f"/docs/{MADE_UP_WORD}/"} <= set(probes(web))


def test_probes_are_few_and_are_no_pages(site, stored, command, name):
    routes = {f"/folder{n}/page": real(f"N{n}") for n in range(40)}
    web = site(routes | {"/": real("Home", *routes)})
    command.crawl(web.url, "--skip", "soft-404", "--name", name, "--check-links", "--max-pages", 41, "-o", "a.warc.gz")
    assert (command.status(name)["pages"], command.reasons(name)) == (41, {})
    assert len(probes(web)) == MAX_SECTIONS + 1
    archive = gzip.decompress(Path("a.warc.gz").read_bytes())
    assert (archive.count(b"WARC-Type: response"), MADE_UP_WORD.encode() in archive) == (41, False)


def test_robots_txt_holds_for_probes(site, stored):
    web = site({"/": real("Home", "/a"), "/a": real("A")})
    web.routes["/robots.txt"] = Answer("User-agent: *\nAllow: /$\nAllow: /a\nDisallow: /")
    assert (stored(web), probes(web)) == (["/", "/a"], [])


def test_a_page_that_turns_into_one_is_gone_once(site, command, name):
    def night():
        ran = command.crawl(web.url, "--skip", "soft-404", "--changed-only", "--name", name)
        return {record["url"].removeprefix(web.origin): record["change"] for record in ran.records}

    web = site({"/": real("Home", "/a", "/never"), "/a": real("A")})
    web.otherwise = not_found
    assert night() == {"/": "new", "/a": "new"}
    del web.routes["/a"]
    assert [night(), night()] == [{"/a": "gone"}, {}]
