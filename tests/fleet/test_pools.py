"""Each of Celery's pools crawls, is resized by the autoscaler while all of its slots are busy, and leaves in order."""

import signal

import pytest

from celeriac.settings.fleet import FleetSettings
from celeriac.tasks.app import App
from celeriac.tasks.control import RESIZE
from tests.fleet.checks import actions, assert_whole, held
from tests.support.fleets import until
from tests.support.sites import pages

# The machine may be busy with other tests.
ANY_LOAD = ("--scale-up-below", 100, "--scale-down-above", 100)


@pytest.fixture(scope="module")
def beat(shared_fleet):
    return shared_fleet.shell.start("beat", "--scale-cooldown", 0.5, "--scale-interval", 0.5, *ANY_LOAD)


@pytest.mark.parametrize(("pool", "most"), [("threads", 200), ("prefork", 6), ("gevent", 40)])
def test_the_pool_follows_the_work(site, shared_fleet, beat, release, pool, most):
    fleet, routes = shared_fleet, pages(most + 30, width=1000)
    web = site({path: page if path == "/" else held(page, release) for path, page in routes.items()})
    worker = fleet.worker("--pool", pool, "--min-concurrency", 2, "--max-concurrency", most)
    try:
        crawl = fleet.crawl(web.url, domain_concurrency=1000, timeout=80)
        until(lambda: web.busy >= most, f"{most} requests in flight")
        release.set()
        assert_whole(fleet, crawl, web)
        assert (web.busiest, sorted(web.paths)) == (most, sorted(web.routes))

        until(lambda: fleet.client.fleet().workers[0].concurrency == 2, "the pool to shrink")
        until(lambda: len(worker.family()) <= 3 and worker.family()[0].num_threads() < 16, "the slots to be gone")
        (seen,) = fleet.client.fleet().workers

        def decided():
            return [each for each in fleet.client.fleet().decisions if each.worker == seen.name]

        until(lambda: decided()[-1].desired == 2 and "shrink" in actions(beat), "the last decision to be recorded")
        decisions = decided()
        assert [each.action for each in decisions] == sorted(each.action for each in decisions)
        assert (decisions[0].current, decisions[0].action, decisions[-1].desired) == (2, "grow", 2)
        assert decisions[0].queue_size > 0
        assert {"grow", "shrink"} <= set(actions(beat))

        after = site(pages(10))
        assert_whole(fleet, fleet.crawl(after.url), after)
    finally:
        release.set()
        worker.popen.send_signal(signal.SIGTERM)
        status = worker.wait()
    assert (status, actions(worker)[-1]) == (0, "worker-stopped")
    assert "Traceback" not in worker.log + beat.log


@pytest.mark.parametrize(("flags", "children"), [((), 0), (("--pool", "prefork"), 2)])
def test_plain_celery_starts_threads_unless_asked_for_processes(fleet, shell, site, flags, children):
    limit = ("--max-memory-per-child", 10**6)
    worker = shell.start("-A", "celeriac", "worker", "--concurrency", 2, *limit, *flags, command="celery")
    web = site(pages(3))
    assert_whole(fleet, fleet.crawl(web.url), web)
    assert len(worker.family()) - 1 == children
    assert ("option=--max-memory-per-child" in worker.log) == (not children)
    assert actions(worker).count("option-ignored") == (not children)


def test_two_workers_of_one_name_are_counted_and_resized_apart(shared_fleet):
    fleet = shared_fleet
    twins = [fleet.shell.start("worker", "--hostname", "twin@test", "--concurrency", slots) for slots in (2, 3)]

    def sizes():
        return {worker.concurrency: worker.id for worker in fleet.client.fleet().workers}

    until(lambda: sizes().keys() == {2, 3}, "both to join")
    with App(FleetSettings(redis_url=fleet.redis.url)) as app:

        def resized():
            app.control.broadcast(RESIZE, arguments={"slots": 5, "worker_id": smaller}, destination=["twin@test"])
            return sizes().keys() == {5, 3}

        smaller = sizes()[2]
        until(resized, "one of them to grow")
    twins[0].popen.send_signal(signal.SIGTERM)
    assert (twins[0].wait(), list(sizes())) == (0, [3])
    twins[1].popen.send_signal(signal.SIGTERM)
    twins[1].wait()
