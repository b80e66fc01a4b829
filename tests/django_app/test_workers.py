"""Spiders that use the ORM, on a real PostgreSQL, which can tell one session from another."""

import json

import psycopg
import pytest

from tests.django_app.conftest import ROOT, copy_project
from tests.support.databases import PostgreSQL
from tests.support.fleets import until
from tests.support.sites import pages

IN_A_TRANSACTION = """
import celeriac
from django.db import transaction
from notes.spiders import note

with transaction.atomic():
    note("before")
    with celeriac.local(concurrency=1) as client:
        client.crawl({url!r}, spider="notes", delay=0, allow_network="127.0.0.0/8").wait(90)
    note("after")
"""


@pytest.fixture(scope="module")
def postgres():
    with PostgreSQL() as running:
        yield running


@pytest.fixture
def sql(postgres, fleet, shell):
    """Puts the project in the shell's folder, and returns a way to ask its database."""
    copy_project(ROOT / "tests/django_app/project", shell)
    database = {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": "127.0.0.1",
        "PORT": postgres.port,
        "NAME": "postgres",
        "USER": "celeriac",
        "PASSWORD": postgres.password,
        "CONN_MAX_AGE": None,
    }
    url = shell.env.pop("CELERIAC_REDIS_URL")
    settings = {"DATABASES": {"default": database}, "CELERIAC": {"REDIS_URL": url}, "CELERY_BROKER_URL": url}
    shell.env["HOST_SETTINGS"] = json.dumps(settings)
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute("drop table if exists notes_note")
        connection.execute("create table notes_note (id bigserial, text text, session integer)")
        yield lambda query: [row[0] for row in connection.execute(query)]


def sessions(sql, text):
    return sql(f"select session from notes_note where text = '{text}'")


def urls(sql):
    return sorted(sql("select text from notes_note where text like 'http%'"))


# A limit on a child's tasks makes the prefork pool fork again, by when the parent has a connection open.
@pytest.mark.parametrize("pool", [["threads"], ["prefork", "--max-tasks-per-child=4"], ["gevent"]], ids=lambda p: p[0])
def test_each_task_has_a_session_of_its_own_and_the_hosts_celery_is_left_alone(pool, sql, fleet, shell, site):
    worker = shell.start("manage.py", "celeriac", "worker", "--concurrency=2", "--pool", *pool, command="python")
    until(lambda: sessions(sql, "worker started") or worker.popen.poll() is not None, "the worker")
    assert [each.spiders for each in until(lambda: fleet.client.fleet().workers, worker.log)] == [["notes"]]

    sites = [site(pages(4)) for _ in range(3)]
    crawls = [fleet.crawl(each.url, spider="notes", args={"announce": True}) for each in sites]
    assert [len(fleet.finish(crawl)) for crawl in crawls] == [4, 4, 4], worker.log

    assert urls(sql) == sorted(each.origin + path for each in sites for path in each.routes)
    parent, batches = sessions(sql, "worker started"), sessions(sql, "batch")
    assert len({*parent, *batches}) == 1 + len(batches)
    others = "select pid from pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid()"
    until(lambda: sql(others) == parent, "the tasks' sessions to end, and the parent's to stay")

    sent = [json.loads(message)["headers"]["task"] for message in fleet.redis.client.lrange("celery", 0, -1)]
    assert sent == ["notes.tasks.announce"] * 3
    worker.popen.terminate()
    assert worker.wait() == 0
    assert len(sessions(sql, "worker stopped")) == 1
    for complaint in ("stage-failed", "Traceback", "MonkeyPatchWarning"):
        assert complaint not in worker.log


def test_a_private_fleet_leaves_its_parents_transaction_alone(sql, shell, site):
    shop = site(pages(3))
    shell.run("manage.py", "shell", "-c", IN_A_TRANSACTION.format(url=shop.url), command="python")
    assert len(urls(sql)) == 3
    [parent] = sessions(sql, "before")
    assert sql(f"select text from notes_note where session = {parent} order by id") == ["before", "after"]
