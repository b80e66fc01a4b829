"""The broker loses or repeats messages."""

import threading

import pytest

from celeriac.settings.fleet import FleetSettings
from celeriac.tasks.app import App
from tests.fleet.checks import assert_whole, await_visits, held
from tests.support.fleets import PATIENCE, until
from tests.support.sites import pages

QUEUES = "celeriac:broker:celeriac.[fps]*"
STAGES = [f"celeriac:broker:celeriac.{stage}" for stage in ("fetch", "parse", "store")]


def test_a_crawl_heals_when_its_tickets_are_purged(fleet, site):
    web, redis = site(pages(20)), fleet.redis.client
    fleet.worker()
    with App(FleetSettings(redis_url=fleet.redis.url)) as app:
        until(lambda: app.control.cancel_consumer("celeriac.fetch", reply=True, limit=1), "the worker to answer")
        crawl = fleet.crawl(web.url)
        until(lambda: redis.delete(STAGES[0]), "a ticket to purge")
        app.control.add_consumer("celeriac.fetch")
    assert_whole(fleet, crawl, web)
    assert sorted(web.paths) == sorted(web.routes)


@pytest.mark.parametrize("queue", ["celeriac.parse", "celeriac.store"])
def test_a_purge_in_mid_chain_fetches_nothing_again(fleet, site, release, queue):
    routes, redis = pages(20, width=20), fleet.redis.client
    web = site({path: page if path == "/" else held(page, release) for path, page in routes.items()})
    fleet.worker()
    crawl = fleet.crawl(web.url, timeout=80)
    await_visits(web, 2)
    with App(FleetSettings(redis_url=fleet.redis.url)) as app:
        assert app.control.cancel_consumer(queue, reply=True, limit=1, timeout=PATIENCE)
        release.set()
        until(lambda: redis.llen(f"celeriac:broker:{queue}"), "chains to wait in the broker")
        assert redis.delete(*redis.keys(QUEUES))
        app.control.add_consumer(queue)
    assert_whole(fleet, crawl, web)
    assert sorted(web.paths) == sorted(web.routes)


def test_messages_that_come_twice_fetch_and_store_nothing_twice(fleet, site):
    fleet.worker()
    web, redis, echoed = site(pages(60)), fleet.redis.client, {}

    def echo(monitor):
        for command in monitor.listen():
            verb, queue, message = [*command["command"].split(" ", 2), "", ""][:3]
            if verb == "ECHO":
                return
            if verb == "LPUSH" and queue.startswith("celeriac:broker:celeriac.") and message not in echoed:
                echoed[message] = queue
                redis.lpush(queue, message)

    with redis.monitor() as monitor:
        (thread := threading.Thread(target=echo, args=(monitor,))).start()
        crawl = fleet.crawl(web.url)
        try:
            assert_whole(fleet, crawl, web)
        finally:
            redis.echo("end")
            thread.join()
    assert {queue.split(".")[1] for queue in echoed.values()} == {"fetch", "parse", "store"}
    # A late repeat may lie in the domain's own queue, which the worker has left by now.
    until(lambda: not redis.exists(*STAGES), "the repeats to be taken")
    assert_whole(fleet, crawl, web)
    assert sorted(web.paths) == sorted(web.routes)
