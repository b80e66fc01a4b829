"""A database that goes down in mid-crawl holds the crawl back, and drops nothing."""

import random
import sqlite3
import threading
from contextlib import closing

import psycopg
import pytest

import celeriac
from tests.support.databases import PostgreSQL
from tests.support.fleets import PATIENCE, until
from tests.support.sites import pages

ENVIRONMENT = {"CELERIAC_SECRET_PASSWORD": PostgreSQL.password}


class Stores(celeriac.Spider):
    def store(self, items):
        with psycopg.connect(self.args["url"]) as database:
            database.execute("create table if not exists kept (id text primary key, title text)")
            for key, item in items.items():
                database.execute("insert into kept values (%s, %s) on conflict do nothing", (key, item["title"]))


@pytest.fixture(scope="module")
def postgres():
    with PostgreSQL() as server:
        yield server


@pytest.mark.parametrize("table", ["items", "kept"], ids=["an output", "the store hook"])
def test_postgresql_goes_down_and_comes_back(crew, postgres, site, table):
    web, is_down = site(pages(30)), threading.Event()
    for path, page in list(web.routes.items())[1:]:
        web.routes[path] = lambda visit, page=page: is_down.wait(PATIENCE) and page
    by_output = {"output": postgres.url(login="celeriac:${PASSWORD}")}
    crawl = crew.crawl(
        web.url, timeout=200, **by_output if table == "items" else {"spider": Stores, "args": {"url": postgres.url()}}
    )
    until(lambda: crawl.status().stats.items_scraped, "the first page")
    postgres.stop()
    is_down.set()
    # More often than would stop the crawl, were it no outage.
    failures = f"action=stage-failed crawl={crawl.name}"
    until(lambda: crew.workers[0].log.count(failures) > 3 * max(1, crawl.status().backlog["store"]), "four failures")
    held = crawl.status()
    assert (held.state, held.stats.items_scraped) == ("running", 1)
    assert held.error.startswith("store: ")
    postgres.start()
    status = crawl.wait(PATIENCE)
    assert (status.reason, status.error, status.failed, len(web.visits)) == ("finished", None, {}, 30)
    with psycopg.connect(postgres.url()) as database:
        stored = sorted(title for (title,) in database.execute(f"select title from {table}"))
    assert stored == sorted(item["title"] for item in crawl.items()) == sorted(f"N{n}" for n in range(30))


class Indexes(celeriac.Spider):
    def store(self, items):
        with psycopg.connect(self.args["url"]) as database:
            database.execute("create table if not exists indexed (url text primary key)")
            database.execute("insert into indexed values (%s)", (random.Random(0).randbytes(4000).hex(),))


class IndexesInAPipeline(celeriac.Spider):
    pipelines = [lambda item, spider: Indexes.store(spider, {})]


@pytest.mark.parametrize("spider", [Indexes, IndexesInAPipeline])
def test_an_error_that_waiting_will_not_mend_stops_the_crawl(crew, postgres, site, spider):
    status = crew.crawl(site(pages(1)).url, spider=spider, args={"url": postgres.url()}).wait(PATIENCE)
    assert (status.reason, "index row" in status.error) == ("error", True)


def insert_positive(item, spider):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("create table depths (depth int check (depth > 0))")
        database.execute("insert into depths values (?)", (item["depth"],))
    return item


class Constrained(celeriac.Spider):
    pipelines = [insert_positive]


def test_a_constraint_that_one_item_breaks_in_a_pipeline_fails_only_its_page(crew, site):
    status = crew.crawl(site(pages(3)).url, spider=Constrained).wait(PATIENCE)
    assert (status.reason, status.pages, status.failed) == ("finished", 2, {"spider-error": 1})
