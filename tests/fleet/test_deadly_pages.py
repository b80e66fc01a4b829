"""A spider that kills its worker. Each death costs a lease's time, so all the crawls start together."""

import pytest

from tests.support.sites import Site, pages

SPIDER = """
import os, signal
import celeriac

def die_in(stage, spider, url="/n/7"):
    if spider.args["stage"] == stage and url.endswith("/n/7"):
        os.kill(os.getpid(), signal.SIGKILL)

def middleware(request, send, spider):
    die_in("fetch", spider, request.url)
    return send(request)

class Deadly(celeriac.Spider):
    name = "deadly"
    middlewares = [middleware]

    def open(self):
        die_in("open", self)
        yield from super().open()

    def extract(self, response):
        die_in("parse", self, response.url)
        yield from super().extract(response)

    def store(self, items):
        for item in items.values():
            die_in("store", self, item["url"])

    def close(self, reason):
        die_in("close", self)
"""


@pytest.fixture(scope="module")
def crawls(shared_fleet):
    # The prefork pool replaces a child that dies, as an operator's supervisor would a whole worker.
    shared_fleet.worker("--pool", "prefork", "--spiders", shared_fleet.shell.write("deadly.py", SPIDER))
    sites = {stage: Site(pages(12, width=12)) for stage in ("open", "fetch", "parse", "store", "close")}
    yield {
        stage: (web, shared_fleet.crawl(web.url, spider="deadly", args={"stage": stage}))
        for stage, web in sites.items()
    }
    for web in sites.values():
        web.close()


@pytest.mark.parametrize("stage", ["parse", "store", "fetch"])
def test_the_page_fails_alone(shared_fleet, crawls, stage):
    web, crawl = crawls[stage]
    titles = sorted(item["title"] for item in shared_fleet.finish(crawl))
    assert titles == sorted(f"N{n}" for n in range(12) if n != 7)
    assert [(each.url, each.reason) for each in crawl.failures()] == [(f"{web.origin}/n/7", "worker-lost")]
    assert crawl.status().reason == "finished"


@pytest.mark.parametrize("stage", ["parse", "store"])
def test_only_the_stage_that_died_is_repeated(shared_fleet, crawls, stage):
    web, crawl = crawls[stage]
    shared_fleet.finish(crawl)
    assert sorted(web.paths) == sorted(web.routes)


@pytest.mark.parametrize(("stage", "reason", "stored"), [("open", "error", 0), ("close", "finished", 12)])
def test_a_deadly_hook_does_not_keep_the_crawl_from_stopping(shared_fleet, crawls, stage, reason, stored):
    _, crawl = crawls[stage]
    assert len(shared_fleet.finish(crawl)) == stored
    assert crawl.status().reason == reason
    assert "3 workers died" in crawl.status().error
