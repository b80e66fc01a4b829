"""Which URLs a crawl takes, and where it stops."""

import gzip
import random
import threading

import pytest

from tests.command.support import LOOPBACK
from tests.support.sites import Answer, html, moved, pages, plain

FORBIDS_SPELLINGS = "User-agent: *\nDisallow: /*sid=\nDisallow: /blog/"


def urlset(*urls, root="urlset", row="url"):
    rows = "".join(f"<{row}><loc>{url}</loc></{row}>" for url in urls)
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{rows}</{root}>'


def test_a_page_record_says_how_the_page_was_reached(command, site):
    web = site({"/": html("Home", "/docs"), "/docs": moved("/docs/", 301), "/docs/": html("Zoë")})
    home, docs = command.crawl(web.url).records
    assert (home["depth"], home["parent"], home["redirected_from"]) == (0, None, None)
    assert docs.pop("fetched_at").endswith("Z")
    assert docs == {
        "url": f"{web.origin}/docs/",
        "status": 200,
        "depth": 1,
        "parent": web.url,
        "redirected_from": f"{web.origin}/docs",
        "content_type": "text/html",
        "bytes": len(web.routes["/docs/"].body.encode()),
        "title": "Zoë",
    }


@pytest.mark.parametrize(
    ("options", "titles"),
    [
        ((), ["A", "B", "Docs", "Other port", "Outer"]),
        (("--scope", "prefix"), ["A", "B", "Docs"]),
        (("--scope", "any"), ["A", "B", "Docs", "Other host", "Other port", "Outer"]),
        (("--include", "/a$"), ["A", "Docs"]),
        (("--include", "/docs/", "--exclude", "/a$"), ["B", "Docs"]),
    ],
)
def test_scope(command, site, options, titles):
    web, far = site(), site({"/": html("Other host")})
    near = site({"/": html("Other port")}, host=web.host)
    web.routes = {"/docs/": html("Docs", "a", "b", "/docsx", near.url, far.url), "/docsx": html("Outer")}
    web.routes |= {"/docs/a": html("A"), "/docs/b": html("B")}
    assert command.crawl(f"{web.origin}/docs/", *LOOPBACK, *options).titles == titles
    assert len(web.visits + near.visits + far.visits) == len(titles)


@pytest.mark.parametrize(
    ("options", "paths"),
    [
        ((), ["/", "/a", "/a?utm_x=1", "/b?x=1&y=2"]),
        (("--ignore-params", "utm_*"), ["/", "/a", "/b?x=1&y=2"]),
        (("--keep-trailing-slash",), ["/", "/a", "/a/", "/a?utm_x=1", "/b?x=1&y=2"]),
    ],
)
def test_spellings_of_one_url_are_fetched_once(command, site, options, paths):
    web = site({"/": html("Home", "/a", "/a#part", "/a/", "/a?utm_x=1", "/b?x=1&y=2", "/b?y=2&x=1", "mailto:a@b.c")})
    web.otherwise = html("Leaf")
    command.crawl(web.url, *options)
    assert sorted(web.paths) == paths


def test_depth_is_by_the_shortest_path_even_if_that_answers_last(command, site, name):
    web = site({"/": html("Home", "/slow", "/fast"), "/slow": html("Slow", "/x", after=0.6)})
    web.routes |= {"/fast": html("Fast", "/long"), "/long": html("Long", "/x"), "/x": moved("/y")}
    web.routes |= {"/y": html("Y", "/z"), "/z": html("Z", "/far")}
    records = command.crawl(web.url, "--max-depth", 3, "--name", name).records
    assert {r["title"]: r["depth"] for r in records} == {"Home": 0, "Slow": 1, "Fast": 1, "Long": 2, "Y": 2, "Z": 3}
    assert command.ask("explain", name, f"{web.origin}/far")[0]["reason"] == "depth"


def test_max_pages_is_exact_and_counts_only_pages(command, site, name):
    web = site(pages(60) | {"/n/1": Answer(status=404), "/n/2": plain("text"), "/n/3": moved("/n/59")})
    ran = command.crawl(web.url, "--max-pages", 17, "--name", name)
    assert len(ran.records) == 17
    assert len(web.visits) == 17 + 3
    assert f"Stopped (max-pages) {name}" in ran.err


def test_max_requests_is_exact(command, site, name):
    web = site(pages(60))
    command.crawl(web.url, "--max-requests", 7, "--name", name)
    assert (len(web.visits), command.status(name)["reason"]) == (7, "max-requests")


def test_max_time_ends_an_endless_crawl(shared, site):
    web = site()
    web.otherwise = lambda visit: html("Page", f"/{len(web.visits)}", after=0.05)
    crawl = shared.crawl([web.url], max_time=1)
    shared.finish(crawl)
    assert crawl.status().reason == "max-time"


@pytest.mark.parametrize("option", ["--max-in-flight", "--domain-concurrency"])
def test_requests_in_flight_are_capped(command, site, option):
    web = site(pages(12, after=0.05))
    assert len(command.crawl(web.url, option, 2).records) == 12
    assert web.busiest <= 2


def test_a_path_that_repeats_itself_is_a_trap_but_long_paging_is_not(command, site, name):
    web = site({"/": html("Home", "/loop/", "/?page=1", "/" + "x" * 20_000)})
    web.routes |= {f"/?page={n}": html("Listing", f"/?page={min(n + 1, 25)}") for n in range(1, 26)}
    web.otherwise = html("Loop", "loop/")
    titles = command.crawl(web.url, "--name", name).titles
    assert (titles.count("Loop"), titles.count("Listing")) == (5, 25)
    assert list(command.reasons(name).values()) == ["trap", "trap"]
    assert command.reasons(name)["/loop" * 6 + "/"] == "trap"


def test_sitemaps_are_read_within_scope_and_robots(command, site, name):
    web, far = site(), site()
    index = urlset(
        f"{web.origin}/one.bin", f"{web.origin}/two", f"{web.origin}/index", root="sitemapindex", row="sitemap"
    )
    web.routes = {
        "/robots.txt": plain(f"User-agent: *\nDisallow: /shut\nSitemap: /index\nSitemap: {far.origin}/map.xml\n"),
        "/index": Answer(index),
        "/one.bin": Answer(gzip.compress(urlset(f"{web.origin}/a", f"{web.origin}/shut", far.url).encode()), kind=None),
        "/two": plain(f"{web.origin}/b\n"),
        **{path: html(path) for path in ("/", "/a", "/b", "/shut")},
    }
    assert command.crawl(web.url, "--sitemaps", *LOOPBACK, "--name", name).titles == ["/", "/a", "/b"]
    assert command.reasons(name) == {"/shut": "robots", "/map.xml": "http-status"}
    assert far.paths == ["/map.xml"]
    assert sorted(visit.path for visit in web.everything) == sorted(web.routes.keys() - {"/shut"})


@pytest.mark.parametrize("is_there", [True, False])
def test_the_usual_sitemap_is_tried_and_its_absence_is_no_failure(command, site, name, is_there):
    web = site({"/": html("Home"), "/a": html("A")})
    web.routes |= {"/sitemap.xml": Answer(urlset(f"{web.origin}/a"))} if is_there else {}
    assert command.crawl(web.url, "--sitemaps", "--name", name).titles == ["A"] * is_there + ["Home"]
    assert command.reasons(name) == {}


def test_a_slow_domain_holds_up_no_other(shared, site):
    done = threading.Event()
    slow, quick = site(), site(pages(30))
    slow.otherwise = lambda visit: html(f"Waited {done.wait(90)}")
    crawl = shared.crawl([quick.url, *(f"{slow.origin}/{n}" for n in range(12))], timeout=120)
    titles = []
    for item in crawl.items():
        titles.append(item["title"])
        if len(titles) == 30:
            done.set()
    assert titles[30:] == ["Waited True"] * 12


def test_seeds_come_from_files_and_a_bad_line_costs_no_other(command, site, tmp_path):
    web = site({path: html(path) for path in ("/a", "/b", "/c")})
    (tmp_path / "one.txt").write_text(f"# ours\n{web.origin}/a\nftp://old/\n")
    (tmp_path / "two.csv").write_text(f"rank;site\r\n1;{web.origin}/b\r\n", encoding="utf-8-sig")
    ran = command.crawl(f"{web.origin}/c", "--seeds", "one.txt", "--seeds", "two.csv")
    assert ran.titles == ["/a", "/b", "/c"]
    assert "line 3" in ran.err


def test_flags_win_over_a_spec_whose_files_lie_beside_it(command, site, tmp_path):
    web = site(pages(20))
    (job := tmp_path / "job").mkdir()
    (job / "urls.txt").write_text(web.url)
    (job / "spec.toml").write_text('seeds = "urls.txt"\nmax_pages = 9\nheader = {X-A = "spec", X-B = "spec"}\n')
    assert len(command.crawl("--spec", "job/spec.toml", "--max-pages", 2, "--header", "X-B: flag").records) == 2
    assert [(visit.headers["X-A"], visit.headers["X-B"]) for visit in web.visits] == [("spec", "flag")] * 2


def test_a_spelling_that_robots_forbids_does_not_hide_one_that_it_allows(command, site, name):
    web = site({"/": html("Home", "/p?sid=1", "/blog/", "/next"), "/next": html("Next", "/p", "/p?utm_a=1", "/blog")})
    web.routes |= {"/p": html("P"), "/blog": html("Blog"), "/robots.txt": plain(FORBIDS_SPELLINGS)}
    ran = command.crawl(web.url, "--ignore-params", "sid, utm_*", "--name", name)
    assert (ran.titles, sorted(web.paths)) == (["Blog", "Home", "Next", "P"], ["/", "/blog", "/next", "/p"])
    assert command.reasons(name) == {"/p?sid=1": "robots", "/blog/": "robots"}
    outcomes = [command.ask("explain", name, web.url + path)[0]["outcome"] for path in ("blog", "blog/")]
    assert outcomes == ["stored", "skipped"]


@pytest.mark.parametrize("where", ["header", "domains"])
def test_robots_is_read_for_the_agent_that_is_sent(command, site, tmp_path, where):
    web = site({"/": html("Home", "/no"), "/robots.txt": plain("User-agent: mybot\nDisallow: /no")})
    table = "header" if where == "header" else f'domains."{web.host}".header'
    (tmp_path / "spec.toml").write_text(f'[{table}]\nuser-agent = "mybot/1"\n')
    command.crawl(web.url, "--spec", "spec.toml")
    assert [(visit.path, visit.headers["User-Agent"]) for visit in web.visits] == [("/", "mybot/1")]


def test_a_pattern_may_be_written_as_the_address_bar_shows_it(command, site):
    web = site({"/": html("Home", "/café", "/thé", "/a"), "/a": html("A")})
    command.crawl(web.url, "--exclude", "café", "--exclude", "th%C3%A9")
    assert sorted(web.paths) == ["/", "/a"]


def test_a_prefix_that_is_wider_than_it_looks_is_warned_of(command, site):
    web = site({"/docs": html("Docs"), "/docs/": html("Docs")})
    assert "end the seed with a slash" in command.crawl(web.url + "docs", "--scope", "prefix").err
    assert "warning" not in command.crawl(web.url + "docs/", "--scope", "prefix").err


def test_a_sitemap_that_cannot_be_read_is_a_failure_and_keeps_what_it_has(command, site, name):
    web = site({"/": html("Home"), "/a": html("A"), "/page.xml": html("Just a moment")})
    whole = gzip.compress(urlset(f"{web.origin}/a").encode() + random.Random(0).randbytes(9000))
    web.routes |= {"/cut.gz": Answer(whole[:4000]), "/robots.txt": plain("Sitemap: /page.xml\nSitemap: /cut.gz")}
    assert command.crawl(web.url, "--sitemaps", "--name", name).titles == ["A", "Home"]
    assert command.reasons(name) == {"/page.xml": "bad-response", "/cut.gz": "bad-response"}


@pytest.mark.parametrize(("answer", "failed"), [(html("Any path"), {}), (Answer(status=429), {"http-status": 1})])
def test_the_usual_sitemap_fails_only_if_it_may_be_there(command, site, answer, failed):
    web = site({"/": html("Home"), "/sitemap.xml": answer})
    command.crawl(web.url, "--sitemaps", "--retries", 0, "--name", web.host)
    assert command.status(web.host)["failed"] == failed
