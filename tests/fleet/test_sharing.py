"""Two workers and several crawls act as one."""

import dataclasses
import email.utils
import itertools
import time

import pytest

from tests.fleet.checks import assert_whole, held
from tests.support.fleets import until
from tests.support.sites import Answer, html, in_turn, pages


@pytest.fixture(scope="module")
def workers(shared_fleet):
    return [shared_fleet.worker() for _ in range(2)]


@pytest.fixture
def fleet(shared_fleet, workers):
    return shared_fleet


def test_each_page_is_fetched_once_and_no_task_is_logged(fleet, workers, site):
    web, before = site(pages(700)), sum(worker.log.count("\n") for worker in workers)
    assert_whole(fleet, fleet.crawl(web.url), web)
    assert sorted(web.paths) == sorted(web.routes)
    assert len(web.everything) == 701
    assert sum(worker.log.count("\n") for worker in workers) - before < 5


def test_crawls_on_one_domain_keep_the_strictest_delay_and_their_own_items(fleet, site):
    web, started = site(pages(4)), time.monotonic()
    strict = fleet.crawl(web.url, delay=0.5)
    lax = fleet.crawl(web.url, delay=0.25)
    assert_whole(fleet, strict, web)
    assert_whole(fleet, lax, web)
    # Not from the first request, which a busy server may note late.
    assert web.everything[-1].at - started >= 4 * 0.5 + 3 * 0.25


def test_max_in_flight_holds_over_workers_and_domains(fleet, site, release):
    webs = [site({"/": held(html("Home"), release)}) for _ in range(5)]
    crawl = fleet.crawl([web.url for web in webs], max_in_flight=2, ignore_robots=True)
    until(lambda: sum(web.busy for web in webs) >= 2)
    time.sleep(0.5)
    assert sum(web.busy for web in webs) == crawl.status().in_flight == 2
    release.set()
    assert len(fleet.finish(crawl)) == 5


@pytest.mark.parametrize("form", [str, lambda wait: email.utils.formatdate(time.time() + wait, usegmt=True)])
def test_retry_after_quiets_the_domain_for_every_crawl(fleet, site, form):
    web, other = site({"/": Answer(status=429, headers={"Retry-After": form(300)})}), site(pages(3))
    first = fleet.crawl(web.url)
    until(lambda: first.status().waiting_on == "retry-after")
    second = fleet.crawl([f"{web.origin}/else", other.url])
    until(lambda: second.status().pages == 3)
    assert web.paths == ["/"]
    first.delete()
    second.delete()


def test_an_outage_gets_one_probe_at_a_time_and_costs_no_page(fleet, site):
    web = site(pages(21, width=20))
    outage = in_turn(*[Answer(status=503)] * 5, html("Back"))
    web.routes |= dict.fromkeys(web.routes.keys() - {"/"}, outage)
    crawl = fleet.crawl(web.url, domain_concurrency=1, breaker_threshold=2, breaker_cooldown=0.4)
    assert_whole(fleet, crawl, web)
    # Without the cooldown these would be milliseconds apart, so half of it tells the two cases apart under any load.
    waited = [later.at - earlier.at >= 0.2 for earlier, later in itertools.pairwise(web.visits[2:7])]
    assert waited == [True] * 4


def test_a_host_that_serves_only_its_cached_home_page_is_given_up(fleet, site):
    web = site({"/": pages(61, width=60)["/"]})
    web.otherwise = Answer(status=500)
    crawl = fleet.crawl(web.url, breaker_cooldown=0.1)
    assert len(fleet.finish(crawl)) == 1
    assert crawl.status().failed == {"host-down": 60}
    assert len(web.visits) < 20


def test_a_cookie_that_changes_with_each_page_is_never_stale(fleet, site):
    web, turns = site(), itertools.count(1)
    routes = pages(400, width=400)
    web.otherwise = lambda visit: dataclasses.replace(
        routes[visit.path], headers={"Set-Cookie": f"n={next(turns)}; Path=/"}
    )
    assert len(fleet.finish(fleet.crawl(web.url, domain_concurrency=1))) == 400
    assert [visit.headers["Cookie"] for visit in web.visits[1:]] == [f"n={n}" for n in range(1, 400)]


LATE = """
import time, celeriac

def dawdle(request, send, spider):
    time.sleep(2.5 if request.url.endswith("/n/1") else 0)
    return send(request)

class Late(celeriac.Spider):
    name = "late"
    middlewares = [dawdle]
"""


def test_a_late_request_is_waited_for_and_a_spiders_messages_go_only_to_its_workers(fleet, site):
    web, own = site(pages(4)), fleet.worker("--spiders", fleet.shell.write("late.py", LATE))
    with fleet.redis.client.monitor() as monitor:
        assert_whole(fleet, fleet.crawl(web.url, spider="late", delay=0.1), web)
        fleet.redis.client.echo("end")
        commands = (each["command"].split() for each in monitor.listen())
        queues = {
            words[1] for words in itertools.takewhile(lambda words: words[0] != "ECHO", commands) if words[0] == "LPUSH"
        }
    own.popen.terminate()
    assert own.wait() == 0
    assert sorted(web.paths) == sorted(web.routes)
    assert sorted(visit.at for visit in web.visits)[1] - web.visits[0].at >= 2.5
    assert queues == {"celeriac:broker:celeriac.spider.late"}


NAMER = """
import os, celeriac

@celeriac.signals.response_received.connect
def note(sender, response, **kwargs):
    with open("pinned.txt", "a") as notes:
        print(response.url, file=notes)

class Unused(celeriac.Spider):
    name = "unused"
"""


def test_a_pinned_domain_is_fetched_by_its_worker_alone(fleet, site):
    own, common = site(pages(30)), site(pages(30))
    pinned = fleet.worker("-Q", f"celeriac.fetch.{own.host}", "--spiders", fleet.shell.write("namer.py", NAMER))
    assert len(fleet.finish(fleet.crawl([own.url, common.url]))) == 60
    pinned.popen.terminate()
    assert pinned.wait() == 0
    assert sorted((fleet.shell.folder / "pinned.txt").read_text().split()) == sorted(own.origin + p for p in own.routes)


@pytest.mark.parametrize("having", ["pinned", "general"])
def test_a_domain_whose_workers_lack_the_spider_waits_on_no_worker(fleet, site, having):
    own, common, spider = site(pages(1)), site(pages(1)), ("--spiders", fleet.shell.write("late.py", LATE))
    fleet.worker("-Q", f"celeriac.fetch.{own.host}", *spider * (having == "pinned"))
    fleet.worker(*spider * (having == "general"))
    crawl = fleet.crawl((common if having == "pinned" else own).url, spider="late")
    until(lambda: [each.waiting_on for each in crawl.domains()] == ["no-worker"], "the domain to say why it waits")
    assert crawl.status().waiting_on == "no-worker"


def test_a_worker_leaves_the_hosts_root_handlers_in_place(fleet):
    source = "import logging\nlogging.basicConfig(filename='host.log')\n" + LATE
    fleet.worker("--spiders", fleet.shell.write("host.py", source))
    until(lambda: "worker-started" in (fleet.shell.folder / "host.log").read_text(), "the host's handler to hear")
