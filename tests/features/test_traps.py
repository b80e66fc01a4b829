"""These tests cover the `trap` warning and `--skip trap` in real crawls. Those of `tests/traps` try many more sites."""

from tests.support.fleets import until
from tests.support.sites import Answer
from tests.traps import sites

RULES = '[[rules]]\nmatch = "."\n[rules.fields]\ntitle = "h1"\n'
SPIDER = """
from celeriac import Spider

class Titles(Spider):
    def parse(self, response):
        yield {"url": response.url, "title": response.css("h1::text").get()}
        yield from map(response.follow, response.css("a::attr(href)").getall())
"""


def serve(site, built):
    answer, real = built
    web = site()
    web.otherwise = lambda visit: Answer(page) if (page := answer(visit.path)) else Answer(status=404)
    return web, real


def stored(web, records):
    return {record["url"].removeprefix(web.origin) for record in records}


def test_a_calendar_draws_a_warning_that_names_it(command, site, name):
    web, _ = serve(site, sites.calendar_in_query())
    command.crawl(web.url, "--name", name, "--max-pages", 220, "--fail-on", "trap", status=3)
    [warning] = command.status(name)["warnings"]
    assert f"{web.port}/events?*" in warning["detail"]
    assert "--skip trap" in warning["detail"]


def test_filters_are_left_and_explained(command, site, name, tmp_path):
    web, real = serve(site, sites.filters_in_query())
    (tmp_path / "rules.toml").write_text(RULES)
    options = "--skip", "trap", "--max-depth", 30, "--spec", "rules.toml", "--max-requests", 1500
    assert real <= stored(web, command.crawl(web.url, "--name", name, *options).records)
    status, skipped = command.status(name), command.reasons(name)
    assert (status["reason"], status["warnings"]) == ("finished", [])
    assert set(skipped.values()) == {"trap"}
    assert len(set(skipped) - set(web.paths)) > len(skipped) / 2
    [said] = command.ask("explain", name, web.origin + min(skipped))
    assert said["reason"] == "trap"
    assert f"{web.port}/shop?*" in said["detail"]


def test_a_spider_gets_each_page_of_a_site_with_session_ids(bare, site, name, tmp_path):
    web, real = serve(site, sites.session_ids())
    (tmp_path / "titles.py").write_text(SPIDER)
    ran = bare.crawl(web.url, "--name", name, "--spider", "titles.py", "--skip", "trap", "--max-requests", 600)
    assert real <= set(ran.titles)
    assert len(web.visits) < 2 * len(real)


def test_a_queued_url_is_left_without_a_request_until_a_real_page_links_to_it(command, site, name):
    """A barren page queues the rooms. The last of them is real, and an article deep in the site says so."""
    # Links to new names would make it a promising page, but these only go on with its own series.
    rooms = [f"/rooms?n={n}" for n in range(2, 260)]
    web, _ = serve(site, sites.with_news("/rooms?n=0", lambda path: sites.html("Rooms", "Empty.")))
    web.routes["/rooms?n=0"] = Answer(sites.html("Rooms", "Empty.", "/rooms?n=1", "/late"))
    web.routes["/rooms?n=1"] = Answer(sites.html("Rooms", "Empty.", *rooms))
    web.routes[rooms[-1]] = Answer(sites.html("Rooms", sites.prose("room")))
    web.routes["/late"] = Answer(sites.html("Late", "", "/later"))
    web.routes["/later"] = Answer(sites.html("Later", "", "/latest"))
    web.routes["/latest"] = Answer(sites.html("Latest", sites.prose("late"), rooms[-1]))
    # It goes level by level, so every room has had its turn before the article is fetched.
    records = command.crawl(web.url, "--name", name, "--skip", "trap", "--max-depth", 9, "--delay", 0.01).records
    assert [record["url"] for record in records].count(web.origin + rooms[-1]) == 1
    assert set(command.reasons(name)) == set(rooms) - stored(web, records)
    assert set(rooms) - set(web.paths)


def test_a_trap_that_was_left_is_not_taken_up_the_next_night(command, site, name):
    rooms = [f"/rooms?n={n}" for n in range(2, 260)]
    routes = {"/": sites.html("Home", "", "/rooms?n=0"), "/rooms?n=0": sites.html("Rooms", "Empty.", "/rooms?n=1")}
    routes |= {"/rooms?n=1": sites.html("Rooms", "Empty.", *rooms)} | dict.fromkeys(
        rooms, sites.html("Rooms", "Empty.")
    )
    web = site({path: Answer(page) for path, page in routes.items()})
    options = "--name", name, "--skip", "trap", "--changed-only", "--delay", 0.005
    assert len(command.crawl(web.url, *options).records) < len(routes)
    assert command.crawl(web.url, *options).records == []


def test_unchanged_pages_are_not_barren(command, site, name):
    answer, real = sites.chain(sites.prose, length=40)
    web = site({path: Answer(answer(path)) for path in real})
    options = "--name", name, "--skip", "trap", "--changed-only"
    assert stored(web, command.crawl(web.url, *options).records) == real
    web.routes["/read?page=39"] = Answer(sites.html("Next", sites.prose(39), "/read?page=40"))
    web.routes["/read?page=40"] = Answer(sites.html("Next", sites.prose(40)))
    assert stored(web, command.crawl(web.url, *options).records) == {"/read?page=39", "/read?page=40"}


def test_what_was_learnt_outlives_a_worker(site, fleet):
    web, real = serve(site, sites.calendar_in_query())
    victim, crawl = fleet.worker(), fleet.crawl(web.url, skip=["trap"], delay=0.005)
    until(lambda: len(web.visits) > 110, "most of the calendar's patience to be used up")
    victim.kill()
    fleet.worker()
    assert real <= stored(web, fleet.finish(crawl))
    assert len(set(web.paths)) < len(real) + 140
