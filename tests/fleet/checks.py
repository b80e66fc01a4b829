"""What the fleet's tests ask of a crawl, a server and a log."""

import re

from tests.support.fleets import until


def assert_whole(fleet, crawl, web):
    """The crawl finishes with each of the site's pages stored once."""
    items = fleet.finish(crawl)
    assert sorted(item["url"].removeprefix(web.origin) for item in items) == sorted(web.routes)
    status = crawl.status()
    assert (status.reason, status.error, status.failed) == ("finished", None, {})
    assert (status.pages, status.stats.items_scraped) == (len(items), len(items))
    assert (status.queued, status.in_flight, sum(status.backlog.values())) == (0, 0, 0)


def await_visits(web, count):
    until(lambda: len(web.visits) >= count, f"{count} requests")


def actions(process):
    return re.findall(r"\baction=([\w-]+)", process.log)


def held(answer, release):
    """A route that answers once the event `release` is set."""
    return lambda visit: release.wait(120) and answer
