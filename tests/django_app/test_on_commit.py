import inspect
from contextlib import suppress

import pytest
from django.db import transaction
from django.test import TestCase, override_settings

import celeriac
from celeriac.django import crawl_on_commit

SEED = "http://127.0.0.1/"
"""Never fetched: there is no worker."""


@pytest.fixture
def names(installed):
    with celeriac.connect() as client:
        yield lambda: [crawl.name for crawl in client.list()]


def test_the_crawl_starts_at_the_commit(names):
    with transaction.atomic():
        crawl_on_commit(iter([SEED]), name="kept")
        assert names() == []
    assert names() == ["kept"]


def test_outside_a_transaction_it_starts_at_once(names):
    crawl_on_commit(name="now", spider="elsewhere")
    assert names() == ["now"]


def test_a_rollback_starts_nothing_even_of_a_savepoint(names):
    with suppress(KeyError), transaction.atomic():
        crawl_on_commit(SEED, name="undone")
        raise KeyError
    with transaction.atomic():
        crawl_on_commit(SEED, name="outer")
        with suppress(KeyError), transaction.atomic():
            crawl_on_commit(SEED, name="inner")
            raise KeyError
    assert names() == ["outer"]


def test_a_schedule_is_saved_at_the_commit(installed):
    with celeriac.connect() as client:
        with transaction.atomic():
            crawl_on_commit(SEED, name="hourly", schedule="1h")
            assert client.schedules() == []
        assert [schedule.name for schedule in client.schedules()] == ["hourly"]


def test_using_names_the_database(names):
    with transaction.atomic(using="other"):
        crawl_on_commit(SEED, name="waits", using="other")
        assert names() == []
    assert names() == ["waits"]


def test_djangos_tests_can_capture_it(names):
    with transaction.atomic(), TestCase.captureOnCommitCallbacks() as callbacks:
        crawl_on_commit(SEED)
        transaction.set_rollback(True)
    assert (len(callbacks), names()) == (1, [])


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"max_dept": 1}, "did you mean 'max_depth'"),
        ({"delay": -1}, "delay"),
        ({"seeds": "ftp://127.0.0.1/"}, "not an http"),
        ({"seeds": iter([])}, "nothing to crawl"),
        ({"seeds": celeriac.Request(SEED, callback="prase")}, "prase"),
        ({"name": ""}, "name"),
        ({"if_exists": "replace"}, "if_exists"),
        ({"args": {"site": object()}}, "site"),
        ({"on_finish": print}, "signature"),
        ({"output": "pages.csv"}, "not files"),
    ],
)
def test_a_mistake_raises_at_the_call(given, words, names):
    with transaction.atomic(), pytest.raises(celeriac.BadInput, match=words):
        crawl_on_commit(**{"seeds": SEED, **given})
    assert names() == []


@pytest.mark.parametrize("setting", [{}, {"REDIS_URL": "localhost"}])
def test_a_missing_or_wrong_redis_url_raises_at_the_call(setting, installed):
    with (
        override_settings(CELERIAC=setting),
        transaction.atomic(),
        pytest.raises(celeriac.BadInput, match=r"(?i)redis"),
    ):
        crawl_on_commit(SEED)


def test_an_outage_is_raised_after_the_commit_or_logged(installed, tmp_path, caplog):
    with override_settings(CELERIAC={"REDIS_URL": f"unix://{tmp_path}/none"}):
        with pytest.raises(celeriac.Unavailable), transaction.atomic():
            crawl_on_commit(SEED)
        with transaction.atomic():
            crawl_on_commit(SEED, robust=True)
    assert "cannot use Redis" in caplog.text


def test_it_takes_all_that_a_client_takes():
    ours, theirs = (inspect.signature(each).parameters for each in (crawl_on_commit, celeriac.Client.crawl))
    defaults = {name: each.default for name, each in theirs.items() if name != "self"}
    assert {name: each.default for name, each in ours.items()} == defaults | {"using": None, "robust": False}
