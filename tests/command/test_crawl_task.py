"""`crawl_task`, in an application's own Celery worker, which has one slot and a broker that is not the fleet's."""

import runpy
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import celery
import pytest

import celeriac
from celeriac.crawler.control.once import start_once, started_by
from celeriac.crawler.frontier.client import RedisClient
from celeriac.submission import Submission
from tests.command.support import Held
from tests.support.fleets import PATIENCE, Redis, until
from tests.support.sites import html, pages

LOCAL = {"delay": 0, "allow_network": "127.0.0.0/8"}
HOST = """
import celery, celeriac

app = celery.Celery("host", broker={own!r}, backend={own!r}, set_as_current=False)
crawl = celeriac.crawl_task(app, {fleet!r})

@app.task(name="total", shared=False)
def total(statuses):
    return [status["pages"] for status in statuses]
"""


@pytest.fixture(scope="module")
def host(shared):
    with Redis() as own:
        path = shared.shell.write("own_tasks.py", HOST.format(own=own.url, fleet=shared.redis.url))
        options = "--pool", "solo", "--without-mingle", "--without-gossip", "--loglevel", "INFO"
        worker = shared.shell.start("-A", "own_tasks", "worker", *options, command="celery")
        made = SimpleNamespace(**runpy.run_path(path), worker=worker)
        yield made
        worker.kill()
        made.app.close()


def test_crawls_stand_in_a_chord_and_hold_no_slot(host, site):
    slow, quick = site({"/": (held := Held(html("Home")))}), site(pages(4))
    both = celery.chord([host.crawl.s(web.url, **LOCAL) for web in (slow, quick)], app=host.app)(host.total.s())
    held.wait()
    assert host.total.delay([]).get(PATIENCE) == []
    assert not both.ready()
    held.let_go()
    assert both.get(PATIENCE) == [1, 4]


@pytest.mark.parametrize("options", [{}, {"name": "repeated", "if_exists": "restart"}])
def test_a_repeated_delivery_starts_no_second_crawl(host, site, options):
    web = site(pages(2))
    signature = host.crawl.s(web.url, **LOCAL, **options).set(task_id=celery.uuid())
    first = (result := signature.delay()).get(PATIENCE)
    result.forget()
    assert signature.delay().get(PATIENCE) == first
    assert len(web.paths) == first["pages"] == 2


def test_nor_do_deliveries_at_one_moment_or_after_a_death(shared, site, name):
    url, started = site(pages(1)).url, []

    def start(crawl_id):
        submission = Submission(url, {"name": name, "if_exists": "restart", **LOCAL})
        started.append(submission.place(redis, new_id=crawl_id).crawl)
        return started[-1]

    def start_and_die(crawl_id):
        start(crawl_id)
        raise SystemExit

    with closing(RedisClient(shared.redis.url)) as redis, ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda _: until(lambda: start_once(redis, "one", name, start)), range(8)))
        with pytest.raises(SystemExit):
            start_once(redis, "two", name, start_and_die)
        assert [*ids, start_once(redis, "two", "another-made-up-name", start)] == [crawl.id for crawl in started]


def test_a_start_that_failed_adopts_no_other_crawl_of_its_name(shared, name):
    def fail(*_):
        raise celeriac.Unavailable("Redis is full")

    with closing(RedisClient(shared.redis.url)) as redis:
        with pytest.raises(celeriac.Unavailable):
            start_once(redis, "failed", name, fail)
        other = shared.crawl(name=name, persistent=True)
        assert started_by(redis, "failed") is None
        assert start_once(redis, "failed", name, lambda *_: SimpleNamespace(id="own")) == "own"
    other.delete()


def test_revoking_it_stops_the_crawl(host, shared, site, name):
    receiver, secret = site({"/": html("Thanks")}), "whsec_" + "c2VjcmV0" * 4
    options = {"persistent": True, "name": name, "webhook": receiver.url, "webhook_secret": secret}
    result = host.crawl.delay(**LOCAL, **options)
    assert result.id in until(lambda: "to end it: celeriac stop" in str(result.info) and host.worker.log)
    result.revoke()
    assert shared.client.get(name).wait(PATIENCE).reason == "requested"
    until(lambda: receiver.visits)
    assert secret not in host.worker.log


def test_bad_input_fails_the_task(host, site):
    url = site().url
    for signature, said in [
        (host.crawl.s(url, max_dept=1), "max_depth"),
        (host.crawl.s({"id": "a status, from the task before"}), "a seed is a URL"),
        (host.crawl.s(url, name="x", schedule="1h"), "schedule"),
    ]:
        with pytest.raises(celeriac.BadInput, match=said):
            signature.delay().get(PATIENCE)


def test_with_no_worker_it_waits_in_place(host, site):
    url = site(pages(2)).url
    assert host.crawl(url, **LOCAL)["pages"] == host.crawl.apply([url], LOCAL).get()["pages"] == 2


def test_celery_is_shown_no_secret():
    with celery.Celery(broker="memory://", set_as_current=False) as app, app.connection() as broker:
        options = {"login": {"fields": {"pw": "hunter2"}}, "header": "X-Key: hunter2", "proxy": "me:hunter2@p"}
        options |= {"actions": [{"fill": "#pw", "value": "hunter2"}], "args": {"pw": "hunter2"}, "arg": "pw=hunter2"}
        celeriac.crawl_task(app).apply_async(["http://me:hunter2@shop.example/"], options | {"delay": 2}, queue="shown")
        message = broker.default_channel.basic_get("shown", no_ack=True)
    assert message.decode()[1] == options | {"delay": 2}
    assert "hunter2" not in str(message.headers)
    assert "shop.example" in message.headers["argsrepr"]
    assert "'delay': 2" in message.headers["kwargsrepr"]


def next_message(url, **kwargs):
    """Runs the task once, as a worker would, and returns its Retry."""
    task = celeriac.crawl_task(celery.Celery(broker="memory://", set_as_current=False), url)
    task.push_request(id=celery.uuid(), called_directly=False, args=[], kwargs=kwargs, expires=60)
    with pytest.raises(celery.exceptions.Retry) as raised:
        task.run(**kwargs)
    return raised.value


def test_the_wait_carries_only_the_crawls_id_and_never_expires(shared, name):
    signature = next_message(shared.redis.url, persistent=True, name=name).sig
    assert (list(signature.kwargs.values()), signature.options["expires"]) == ([shared.client.get(name).id], None)
    shared.client.get(name).delete()


def test_it_waits_out_an_outage_of_the_fleets_redis():
    with socket.socket() as closed:  # it holds the port, and does not listen
        closed.bind(("127.0.0.1", 0))
        retry = next_message(f"redis://127.0.0.1:{closed.getsockname()[1]}/0", persistent=True)
    assert (type(retry.exc), retry.sig.kwargs) == (celeriac.Unavailable, {"persistent": True})
    assert "celeriac.crawl" not in celery.Celery(set_as_current=False).tasks
