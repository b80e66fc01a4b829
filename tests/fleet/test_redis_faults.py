"""Redis restarts, falls silent or fills up in mid-crawl."""

import signal
import time
from contextlib import closing

import pytest

from tests.fleet.checks import actions, assert_whole, await_visits, held
from tests.support.fleets import Fleet, Redis, until
from tests.support.sites import pages


@pytest.fixture
def fleet(shell):
    server = Redis(appendonly="yes", appendfsync="no")
    with server, closing(shell), closing((made := Fleet(shell, server)).client):
        yield made


@pytest.fixture
def web(site, release):
    """Its crawl stalls half-way until `release` is set."""
    routes = pages(60, width=60)
    return site({path: held(page, release) if n >= 30 else page for n, (path, page) in enumerate(routes.items())})


def test_workers_and_beat_outlive_a_restart(fleet, shell, web, release):
    worker = fleet.worker("--min-concurrency", 4, "--max-concurrency", 8)
    beat = shell.start("beat", "--scale-up-below", 100, "--scale-down-above", 100)
    crawl = fleet.crawl(web.url, timeout=80)
    await_visits(web, 34)
    until(lambda: fleet.redis.client.keys("celeriac:tick:autoscale"), "beat to tick")
    fleet.redis.process.kill()
    release.set()
    until(lambda: "redis-unavailable" in actions(worker), "the worker to miss Redis")
    time.sleep(2)
    fleet.redis.stop()
    fleet.redis.start()
    assert_whole(fleet, crawl, web)
    fleet.redis.client.delete("celeriac:tick:autoscale")
    until(lambda: fleet.redis.client.keys("celeriac:tick:autoscale"), "beat to tick again")
    assert "redis-available" in actions(worker)
    assert "Traceback" not in worker.log + beat.log
    assert "EMERGENCY DUMP" not in worker.log


def test_a_silence_that_outlasts_the_leases_loses_nothing(fleet, web, release):
    worker, crawl = fleet.worker(), fleet.crawl(web.url, timeout=80)
    await_visits(web, 34)
    fleet.redis.process.send_signal(signal.SIGSTOP)
    try:
        release.set()
        until(lambda: "dispatch-failed" in actions(worker), "the worker to give up waiting")
    finally:
        fleet.redis.process.send_signal(signal.SIGCONT)
    assert_whole(fleet, crawl, web)
    assert "Traceback" not in worker.log


def test_a_full_redis_holds_the_crawl_until_there_is_room(fleet, shell, web, release):
    worker, crawl = fleet.worker(), fleet.crawl(web.url, timeout=80)
    await_visits(web, 34)
    fleet.redis.client.config_set("maxmemory", 1)
    release.set()
    latecomer = shell.start("worker", "--concurrency", 2)
    until(lambda: "redis-unavailable" in actions(worker), "the worker to say that Redis is full")
    until(lambda: "maxmemory" in latecomer.log, "the latecomer to meet it too")
    assert "is full" in worker.log
    assert crawl.status().state == "running"
    assert len(web.visits) == 34
    fleet.redis.client.config_set("maxmemory", 0)
    assert_whole(fleet, crawl, web)
    until(lambda: len(fleet.client.fleet().workers) == 2, "the latecomer to join")
    assert "Traceback" not in worker.log + latecomer.log


@pytest.mark.parametrize("pool", ["threads", "gevent"])
def test_a_worker_obeys_again_after_its_control_connection_is_cut(fleet, shell, pool):
    worker = fleet.worker("--pool", pool)

    def answers():
        return shell.run("-A", "celeriac", "inspect", "ping", command="celery", status=None).status == 0

    until(lambda: fleet.redis.client.pubsub_numpat(), "the worker to listen")
    for client in fleet.redis.client.client_list():
        if client["psub"] != "0":
            fleet.redis.client.client_kill_filter(_id=client["id"])
    until(answers, "the worker to answer a ping")
    assert "Traceback" not in worker.log


def test_a_worker_may_start_before_redis_does(fleet, shell, site):
    fleet.redis.stop()
    worker = shell.start("worker", "--concurrency", 2)
    until(lambda: "redis-unavailable" in actions(worker), "the worker to miss Redis")
    fleet.redis.start()
    web = site(pages(5))
    assert_whole(fleet, fleet.crawl(web.url), web)
