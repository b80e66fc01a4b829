"""`on_finish`, heard by an application's own Celery worker on the fleet's Redis."""

import dataclasses
import json
import runpy

import celery
import kombu
import pytest
import redis

import celeriac
from celeriac.settings.fleet import FleetSettings
from celeriac.tasks.notify import Notifier
from tests.support.fleets import PATIENCE, json_lines, until
from tests.support.sites import pages

HOST = """
import json
from celery import Celery

app = Celery("host", broker={url!r}, backend={url!r}, set_as_current=False)
app.conf.task_routes = {{"routed": {{"queue": "reports"}}}}
app.conf.broker_transport_options = {{"global_keyprefix": "host:", "polling_interval": 0.1}}

def hear(self, status=None, tag=None):
    heard = {{"tag": tag, "task": self.name, "queue": self.request.delivery_info["routing_key"], "status": status}}
    with open("heard.jsonl", "a") as log:
        log.write(json.dumps(heard) + "\\n")
    return status

plain = app.task(name="plain", bind=True, shared=False)(hear)
routed = app.task(name="routed", bind=True, shared=False)(hear)
own = app.task(name="own", bind=True, shared=False, queue="own")(hear)

@app.task(name="deaf", shared=False)
def deaf(): ...
"""


class Host:
    def __init__(self, crew):
        vars(self).update(runpy.run_path(crew.shell.write("host.py", HOST.format(url=crew.redis.url))))
        self._heard = crew.shell.write("heard.jsonl", "")
        options = ("--pool", "solo", "--queues", "celery,reports,own", "--without-mingle", "--without-gossip")
        crew.shell.start("-A", "host", "worker", *options, command="celery")

    def heard(self, tag, count):
        def calls():
            return [call for call in json_lines(self._heard.read_text()) if call["tag"] == tag]

        until(lambda: len(calls()) >= count, f"{count} calls")
        return calls()


@pytest.fixture(scope="module")
def host(crew):
    return Host(crew)


@pytest.mark.parametrize(
    ("make", "calls"),
    [
        (lambda host, tag: host.plain.s(tag=tag), [("plain", "celery")]),
        (lambda host, tag: host.routed.s(tag), [("routed", "reports")]),
        (lambda host, tag: host.own.s(tag), [("own", "own")]),
        (lambda host, tag: host.routed.s(tag).set(queue="own", priority=5), [("routed", "own")]),
        (lambda host, tag: host.app.signature("routed", [tag], countdown=0.01), [("routed", "reports")]),
        (lambda host, tag: host.own.s(tag) | host.routed.s(tag), [("own", "own"), ("routed", "reports")]),
        (lambda host, tag: celery.group(host.own.s(tag), host.plain.s(tag)), [("own", "own"), ("plain", "celery")]),
        (lambda host, tag: host.own.s(tag).set(link=host.routed.s(tag)), [("own", "own"), ("routed", "reports")]),
    ],
    ids=["default", "route", "task option", "call option", "by name", "chain", "group", "link"],
)
def test_the_final_status_goes_where_the_application_routes_it(crew, host, site, request, make, calls):
    status = crew.crawl(site(pages(3)).url, on_finish=make(host, request.node.name)).wait(PATIENCE)
    heard = host.heard(request.node.name, len(calls))
    assert sorted((call["task"], call["queue"]) for call in heard) == calls
    for call in heard:
        unsure = {"finished_at": None}
        assert call["status"] | unsure == dataclasses.asdict(status) | unsure


def test_an_immutable_signature_gets_no_status_and_a_stop_sends_it_too(crew, host):
    crew.crawl(persistent=True, on_finish=host.plain.si(tag="stopped")).stop()
    assert [call["status"] for call in host.heard("stopped", 1)] == [None]


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda host: host.plain, "takes a Celery signature"),
        (lambda host: host.plain.s(object()), "cannot be stored as JSON"),
        (lambda host: host.deaf.s(), "status as its first argument"),
        (lambda host: host.deaf.s() | host.plain.s(), "status as its first argument"),
        (lambda host: celery.chord([host.plain.s()], host.plain.s()), "cannot be a chord"),
    ],
)
def test_one_that_could_never_run_is_refused_at_once(crew, host, make, said):
    with pytest.raises(celeriac.BadInput, match=said):
        crew.crawl(persistent=True, on_finish=make(host))


def test_it_goes_to_the_applications_own_database_of_the_redis(crew, site):
    url = crew.redis.url.removesuffix("0") + "3"
    with celery.Celery(broker=url, set_as_current=False) as app, redis.Redis.from_url(url) as database:
        crew.crawl(site(pages(1)).url, on_finish=app.signature("report", queue="apart")).wait(PATIENCE)
        assert (database.llen("apart"), crew.redis.client.llen("apart")) == (1, 0)


def report(status): ...


def only_message(url, queue):
    with celery.Celery(broker=url, set_as_current=False).connection() as broker:
        message = broker.default_channel.basic_get(queue, no_ack=True)
    message.accept = None
    return message


@pytest.mark.parametrize(
    ("settings", "of_task", "content_type", "compression"),
    [
        ({"task_serializer": "pickle"}, {}, "application/x-python-serialize", None),
        ({"task_serializer": "yaml", "task_compression": "bzip2"}, None, "application/x-yaml", "application/x-bz2"),
        ({}, {"serializer": "msgpack", "compression": "gzip"}, "application/x-msgpack", "application/x-gzip"),
        ({"task_routes": {"report": {"serializer": "yaml"}}, "task_protocol": 1}, None, "application/x-yaml", None),
    ],
    ids=["pickle", "by name", "task option", "route and protocol 1"],
)
def test_the_message_is_written_as_the_application_would(crew, site, settings, of_task, content_type, compression):
    app = celery.Celery(broker=crew.redis.url, set_as_current=False, changes={"task_default_queue": "q", **settings})
    if of_task is not None:
        app.task(name="report", shared=False, time_limit=70, **of_task)(report)
    assert crew.crawl(site(pages(1)).url, on_finish=app.signature("report")).wait(PATIENCE).error is None
    message = only_message(crew.redis.url, "q")
    assert (message.content_type, message.headers.get("compression")) == (content_type, compression)
    body = kombu.serialization.loads(message.body, content_type, message.content_encoding, accept=[content_type])
    (status,) = body["args"] if "task_protocol" in settings else body[0]
    assert status["pages"] == 1
    assert of_task is None or message.headers["timelimit"] == [70, None]


def test_one_that_the_first_release_stored_is_sent_and_imports_nothing(crew):
    options = {"task_id": "7", "queue": "old", "exchange": "", "routing_key": "old", "priority": None}
    signature = {"task": "report", "args": [], "kwargs": {}, "options": options, "subtask_type": None}
    stored = {
        "signature": json.dumps(signature | {"immutable": False}),
        "queues": {"old": {"durable": True, "queue_arguments": None}},
        "transport": {"queue_order_strategy": "no_such_module:Cycle"},
        "database": 0,
    }
    Notifier(FleetSettings(redis_url=crew.redis.url)).send(stored, {"pages": 3})
    assert only_message(crew.redis.url, "old").decode()[0] == [{"pages": 3}]
