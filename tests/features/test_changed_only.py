"""`--changed-only`."""

import pytest

from tests.command.support import Held
from tests.support.fleets import until
from tests.support.sites import Answer, html, moved, pages, plain


@pytest.fixture
def night(command, name):
    def refresh(web, *args, status=0):
        web.everything.clear()
        ran = command.crawl(web.url, "--changed-only", "--name", name, "--retries", 0, *args, status=status)
        return {record["url"].removeprefix(web.origin): record["change"] for record in ran.records}

    return refresh


def validated(answer, header, asked_with, value):
    answer.headers[header] = value
    return lambda visit: Answer(status=304) if visit.headers[asked_with] == value else answer


def test_only_what_differs_is_stored_even_below_an_unchanged_page(site, night):
    home = validated(html("Home", "/dated", "/plain"), "ETag", "If-None-Match", '"1"')
    dated = validated(html("Dated", "/deep"), "Last-Modified", "If-Modified-Since", "Thu, 01 Jan 2026 00:00:00 GMT")
    web = site({"/": home, "/dated": dated, "/plain": html("Plain"), "/deep": html("Deep")})
    assert night(web) == dict.fromkeys(web.routes, "new")
    assert night(web) == {}
    assert {visit.path: visit.status for visit in web.visits} == {"/": 304, "/dated": 304, "/plain": 200, "/deep": 200}
    web.routes |= {"/deep": html("Deeper", "/fresh"), "/fresh": html("Fresh")}
    assert night(web) == {"/deep": "changed", "/fresh": "new"}


def test_a_page_is_gone_once_and_never_for_an_outage_or_a_limit(site, night):
    web = site(pages(4))
    night(web)
    first = dict(web.routes)
    web.routes |= {"/n/1": Answer(status=410), "/n/2": Answer(status=503), "/n/3": html("x" * 2000)}
    assert night(web, "--max-bytes", 1000) == {"/n/1": "gone"}
    assert night(web, "--max-bytes", 1000) == {}
    web.routes = first
    assert night(web) == {"/n/1": "new"}


@pytest.mark.parametrize(
    "narrow", [("--max-depth", 1), ("--exclude", "/n/[3-6]"), ("--max-pages", 3)], ids=lambda o: o[0]
)
def test_what_one_night_left_out_is_found_by_the_next(site, night, narrow):
    web = site({path: validated(page, "ETag", "If-None-Match", '"1"') for path, page in pages(7, width=2).items()})
    first = night(web, *narrow)
    assert len(first) == 3
    assert night(web) == dict.fromkeys(web.routes.keys() - first.keys(), "new")
    assert night(web) == {}
    assert {visit.status for visit in web.visits} == {304}


def test_an_abandoned_night_hides_no_change(command, site, night, name):
    web = site({"/": html("Home", "/a"), "/a": html("A")})
    night(web)
    held = Held(html("A"))
    web.routes = {"/": html("Changed", "/a"), "/a": held}
    command.crawl(web.url, "--changed-only", "--name", name, "--detach")
    until(lambda: command.status(name)["pages"] == 1)
    command("stop", name)
    held.let_go()
    command("wait", name)
    assert night(web, "--restart") == {"/": "changed"}


def test_the_memory_outlives_the_crawl_but_not_delete(command, site, night, name):
    web = site(pages(2))
    command.crawl(web.url, "--changed-only", "--name", name, "--keep", "2s", "--detach")
    until(lambda: name not in [crawl["name"] for crawl in command.ask("list")])
    assert night(web) == {}
    command("delete", name)
    assert night(web) == {"/": "new", "/n/1": "new"}


def test_what_comes_into_reach_behind_an_unchanged_page_is_found(command, site, night):
    far = site({"/": html("Far"), "/x": html("X")})
    hidden = html("Hidden", "/d")
    hidden.headers["X-Robots-Tag"] = "nofollow"
    routes = {"/a": html("A", "/b", f"{far.origin}/x"), "/b": html("B", "/c"), "/c": html("C"), "/d": html("D")}
    web = site({path: validated(page, "ETag", "If-None-Match", '"1"') for path, page in routes.items()})
    web.routes |= {"/": html("Home", "/a", "/hidden"), "/hidden": hidden}
    assert sorted(night(web, "--max-depth", 2)) == ["/", "/a", "/b", "/hidden"]
    web.routes |= {"/": html("Home", "/a", "/hidden", "/b"), "/hidden": html("Hidden", "/d")}
    assert night(web, "--max-depth", 2) == {"/": "changed", "/c": "new", "/hidden": "changed", "/d": "new"}
    assert night(web, "--max-depth", 2, far.url) == {far.url: "new", f"{far.origin}/x": "new"}


def test_a_page_of_which_more_is_extracted_has_changed(site, night):
    web = site({"/": validated(html("Home"), "ETag", "If-None-Match", '"1"')})
    night(web)
    assert night(web, "--extract", "text") == {"/": "changed"}


PICKY = """
import celeriac

class Picky(celeriac.Spider):
    name = "picky"
    pipelines = [lambda item, spider: {"title": item["title"]}]
"""


def test_pipelines_lose_no_change_and_a_gone_page_is_a_result(fleet, shell, site):
    web = site({"/": html("Home")})
    fleet.worker("--spiders", shell.write("picky.py", PICKY))
    words = (web.url, "--changed-only", "--spider", "picky")
    assert shell.crawl(*words).records == [{"title": "Home", "change": "new"}]
    web.routes.clear()
    assert shell.crawl(*words).records == [{"url": web.url, "status": 404, "change": "gone"}]


def test_a_page_that_drops_its_trailing_slash_is_not_gone(command, site, night, name):
    web = site({"/": html("Home", "/d/", "/e/", "/f/"), "/d/": html("D"), "/e/": html("E"), "/f/": html("F")})
    night(web)
    web.routes = {"/": html("Home", "/d"), "/d": html("D", "/new"), "/new": html("New"), "/f": moved("/")}
    assert night(web) == {"/": "changed", "/d": "changed", "/new": "new", "/e/": "gone", "/f/": "gone"}
    assert night(web) == {}
    assert sorted(web.paths) == ["/", "/d", "/e/", "/f/", "/new"]
    [explained] = command.ask("explain", name, web.url + "e/")
    assert (explained["outcome"], explained["reason"]) == ("failed", "http-status")


def test_a_restart_first_delivers_changes_that_could_not_be_written(site, night):
    web = site(pages(2))
    night(web)
    web.routes["/n/1"] = html("Changed")
    night(web, "-o", "/dev/full", status=1)
    assert night(web, "--restart") == {"/n/1": "changed"}


def test_a_browser_sees_what_scripts_changed_behind_an_unchanged_shell(site, night):
    shell = Answer('<body><script>fetch("/data").then(r => r.text()).then(t => document.title = t)</script>')
    web = site({"/": validated(shell, "ETag", "If-None-Match", '"1"'), "/data": plain("Monday")})
    assert night(web, "--fetcher", "browser") == {"/": "new"}
    web.routes["/data"] = plain("Tuesday")
    assert night(web, "--fetcher", "browser") == {"/": "changed"}


def test_a_page_is_not_gone_because_another_spelling_is_tried_first(site, night):
    web = site({"/": html("Home", "/d/"), "/d/": html("D")})
    assert night(web, web.url + "d") == {"/": "new", "/d/": "new"}
    assert night(web, web.url + "d") == {}
    working, web.routes["/d/"] = web.routes["/d/"], Answer(status=503)
    assert night(web, web.url + "d") == {}
    web.routes["/d/"] = working
    assert night(web) == {}


def test_a_page_is_remembered_in_the_spelling_that_works_and_is_gone_if_none_does(site, night):
    page = validated(html("D"), "ETag", "If-None-Match", '"1"')
    web = site({"/": html("Home", "/d/", "/e/"), "/d/": page, "/e/": html("E")})
    night(web)
    web.routes = {"/": html("Home", "/d", "/e"), "/d": page, "/e": moved("/")}
    second, third = night(web), night(web)
    assert (second, third) == ({"/": "changed", "/e/": "gone"}, {})
