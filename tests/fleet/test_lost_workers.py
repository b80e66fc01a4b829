"""A worker is killed, frozen or told to leave in mid-crawl."""

import signal

from tests.fleet.checks import actions, assert_whole, await_visits, held
from tests.support.fleets import until
from tests.support.sites import pages


def stalling(site, release, count=20):
    """All pages but the first wait for `release`, so that a fault is sure to find requests in flight."""
    routes = pages(count, width=count)
    return site({path: answer if path == "/" else held(answer, release) for path, answer in routes.items()})


def test_a_killed_worker_costs_only_the_requests_that_it_had_in_flight(site, fleet, release):
    web, victim = stalling(site, release), fleet.worker()
    crawl = fleet.crawl(web.url, timeout=80)
    await_visits(web, 5)
    victim.kill()
    in_flight, heir = web.paths[1:], fleet.worker()
    release.set()
    assert_whole(fleet, crawl, web)
    assert sorted(web.paths) == sorted([*web.routes, *in_flight])
    assert actions(heir).count("lease-lapsed") == 4
    until(lambda: [worker.name for worker in fleet.client.fleet().workers] == ["w2@test"], "the dead one to be dropped")


SLEEPER = """
import os, pathlib, signal
import celeriac

class Sleeper(celeriac.Spider):
    name = "sleeper"

    def store(self, items):
        if not pathlib.Path("frozen").exists() and any(item["title"] == "N7" for item in items.values()):
            pathlib.Path("frozen").write_text(str(os.getpid()))
            signal.raise_signal(signal.SIGSTOP)
"""


def test_a_worker_that_froze_before_its_commit_stores_nothing_twice_and_works_on(site, fleet, shell):
    web, spider, note = site(pages(60)), shell.write("sleeper.py", SLEEPER), shell.folder / "frozen"
    workers = {worker.pid: worker for worker in (fleet.worker("--spiders", spider) for _ in range(2))}
    crawl = fleet.crawl(web.url, spider="sleeper")
    assert_whole(fleet, crawl, web)
    frozen = workers.pop(int(note.read_text()))
    frozen.send(signal.SIGCONT)
    until(lambda: "lease-lost" in actions(frozen), "the thawed worker to try its commit")
    assert_whole(fleet, crawl, web)
    assert web.paths.count("/n/7") == 1

    (other,) = workers.values()
    other.send(signal.SIGTERM)
    assert other.wait() == 0
    assert_whole(fleet, fleet.crawl(web.url), web)


WITNESS = """
import pathlib
import celeriac

@celeriac.signals.response_received.connect
def received(sender, **kwargs):
    with open("events", "a") as events:
        events.write("response ")

@celeriac.signals.engine_stopped.connect
def stopped(sender, **kwargs):
    with open("events", "a") as events:
        events.write("stopped ")

class Witness(celeriac.Spider):
    name = "witness"
"""


def test_sigterm_lets_requests_finish_even_after_a_resize_and_nothing_is_fetched_again(site, fleet, shell, release):
    web, leaver = stalling(site, release), fleet.worker("--spiders", shell.write("witness.py", WITNESS))
    crawl = fleet.crawl(web.url, timeout=80)
    await_visits(web, 5)
    shell.run("-A", "celeriac", "control", "--timeout", 0.1, "pool_grow", 1, command="celery", status=None)
    until(lambda: fleet.client.fleet().workers[0].concurrency == 5, "the pool to grow")
    leaver.send(signal.SIGTERM)
    until(lambda: not fleet.client.fleet().workers, "the worker to sign off")
    release.set()
    assert leaver.wait() == 0
    assert (shell.folder / "events").read_text().split() == ["response"] * 5 + ["stopped"]
    assert crawl.status().waiting_on == "no-worker"

    heir = fleet.worker()
    assert_whole(fleet, crawl, web)
    assert sorted(web.paths) == sorted(web.routes)
    assert "lease-lapsed" not in actions(heir)
    assert "Traceback" not in leaver.log
