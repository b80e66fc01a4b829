"""A name has one live crawl at most, and crawls are listed by pages."""

import pytest

from celeriac import BadInput, Error, NotFound
from celeriac.crawler.control import catalogue
from celeriac.crawler.control.crawl import Crawl, add_seeds
from celeriac.crawler.frontier import inbox, keys
from tests.frontier.rig import A, B, urls

REVIVALS = {
    "resume": lambda job: job.resume(),
    "retry": lambda job: job.retry(),
    "add": lambda job: add_seeds(job.store, job.crawl, inbox.chunks([B], trusted=False), reopen=True),
}


def live(rig):
    return [crawl.id for crawl in catalogue.all_crawls(rig.store) if crawl.status().state in ("running", "paused")]


@pytest.mark.parametrize("revive", REVIVALS.values(), ids=REVIVALS)
@pytest.mark.parametrize("has_closed", [False, True])
def test_a_restarted_crawl_goes_on_only_once_its_successor_has_stopped(rig, revive, has_closed):
    old = rig.open(*urls(A, 3), name="n")
    old.lease().fail()
    new = rig.start(A, name="n", if_exists="restart")
    if has_closed:
        old.close()
    with pytest.raises(Error, match=f"while {new.id}, of the same name"):
        revive(old)
    assert (live(rig), old.status().failed) == ([new.id], {"http-status": 1})
    if not has_closed:
        old.close()
    new.stop()
    revive(old)
    with pytest.raises(Error, match="of the same name"):
        new.resume()
    assert live(rig) == [old.id] == [catalogue.find(rig.store, "n").id]


def test_a_resume_in_the_middle_of_a_restart_is_stopped_too(rig, monkeypatch):
    old, stop = rig.open(A, name="n"), Crawl.stop

    def stop_and_be_resumed(crawl):
        monkeypatch.setattr(Crawl, "stop", stop)
        crawl.stop()
        crawl.resume()

    monkeypatch.setattr(Crawl, "stop", stop_and_be_resumed)
    new = rig.start(A, name="n", if_exists="restart")
    old.close()
    assert live(rig) == [new.id]


def pages(rig, **options):
    found, after = [], None
    while page := catalogue.list_crawls(rig.store, limit=2, after=after, **options):
        found.append([crawl.name for crawl in page])
        after = page[-1].id
    return found


@pytest.fixture
def five(rig):
    jobs = []
    for name, tenant in enumerate(["a", "a b", "a", None, "a"]):
        rig.wait(1)
        jobs.append(rig.start(A, name=str(name), tenant=tenant))
    return jobs


def test_crawls_are_listed_by_pages_and_by_tenant(rig, five):
    assert pages(rig) == [["4", "3"], ["2", "1"], ["0"]]
    assert pages(rig, tenant="a") == [["4", "2"], ["0"]]
    five[2].delete()
    rig.start(name="1", tenant="a")
    assert (pages(rig, tenant="a"), pages(rig, tenant="a b")) == ([["4", "1"], ["0"]], [])
    with pytest.raises(NotFound, match="list again"):
        catalogue.list_crawls(rig.store, after=five[2].id)


def test_crawls_of_a_version_without_the_listing_are_in_the_pages(rig, five):
    rig.redis.delete(keys.LISTING, keys.LISTED)
    assert pages(rig) == [["4", "3"], ["2", "1"], ["0"]]


@pytest.mark.parametrize("options", [{"tenant": ""}, {"tenant": "a\tb"}, {"limit": 0}, {"limit": "2"}])
def test_a_bad_tenant_or_limit_is_refused(rig, options):
    with pytest.raises(BadInput, match=next(iter(options))):
        catalogue.list_crawls(rig.store, **options)
