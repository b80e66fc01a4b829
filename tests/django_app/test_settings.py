import itertools
import sys

import pytest
from django.core.checks import run_checks
from django.test import override_settings

import celeriac
from celeriac.crawler.spiders.discovery import registry
from celeriac.settings.fleet import from_host

pytestmark = pytest.mark.usefixtures("installed")

URL = "redis://localhost:6379/0"
_numbers = itertools.count()


def spider(name, body=""):
    return f"import celeriac\nclass Mine(celeriac.Spider):\n    name = {name!r}\n    {body}\n"


def messages(**settings):
    with override_settings(**settings):
        return run_checks(tags=["celeriac"])


@pytest.fixture
def make_app(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def make(files):
        name = f"django_test_app_{next(_numbers)}"
        for path, text in {"__init__.py": "", **files}.items():
            (file := tmp_path / name / path).parent.mkdir(exist_ok=True)
            file.write_text(text)
        sys.path_importer_cache.pop(str(tmp_path), None)
        return name

    return make


def test_connect_needs_no_argument(server):
    with celeriac.connect() as client, celeriac.connect(server.url) as named:
        crawl = client.crawl(persistent=True)
        assert named.get(crawl.name).id == crawl.id


def test_the_setting_wins_over_the_variable_and_follows_overrides(server, monkeypatch):
    monkeypatch.setenv("CELERIAC_REDIS_URL", server.url.replace("/0", "/1"))
    with celeriac.connect() as client:
        client.crawl(persistent=True)
    assert list(server.client.info("keyspace")) == ["db0"]
    with override_settings(CELERIAC={}), celeriac.connect() as client:
        assert client.list() == []
    with celeriac.connect() as client:
        assert len(client.list()) == 1


def test_a_mistyped_key_is_refused_where_no_check_runs():
    with override_settings(CELERIAC={"REDIS_ULR": URL}), pytest.raises(celeriac.BadInput, match="did you mean"):
        celeriac.connect()


def test_good_settings_pass():
    every = {"REDIS_URL": URL, "BROKER_URL": "amqp://localhost//", "SPIDERS": [], "MAX_QUEUES": 8}
    assert messages(CELERIAC=every) == []


@pytest.mark.parametrize(
    ("value", "code", "words"),
    [
        (URL, "E001", "must be a dict, not str"),
        (None, "E001", "must be a dict"),
        ({"REDIS_ULR": URL}, "E002", "Did you mean 'REDIS_URL'?"),
        ({"redis_url": URL}, "E002", "Did you mean 'REDIS_URL'?"),
        ({"CELERIAC_REDIS_URL": URL}, "E002", "Did you mean 'REDIS_URL'?"),
        ({"REDIS_URL": URL, "BROKER": URL}, "E002", "Did you mean 'BROKER_URL'?"),
        ({"REDIS_URL": URL, "DELAY": 2}, "E002", "delay is an option of a crawl"),
        ({"REDIS_URL": URL, 7: 2}, "E002", "The keys are REDIS_URL, "),
        ({"REDIS_URL": "localhost:6379"}, "E003", "must start with redis://"),
        ({"REDIS_URL": "http://me:hunter2@localhost", "BROKER_URL": URL}, "E003", "must start with redis://"),
        ({"REDIS_URL": 6379}, "E003", "REDIS_URL: must be a valid string"),
        ({"REDIS_URL": URL, "MAX_QUEUES": -1}, "E003", "MAX_QUEUES: must be"),
        ({"REDIS_URL": URL, "SPIDERS": ["no_such_module"]}, "E004", "no_such_module"),
        ({}, "W001", "No Redis is named"),
    ],
)
def test_each_mistake_gets_one_message(value, code, words):
    [message] = messages(CELERIAC=value)
    assert message.id == f"celeriac.{code}"
    assert words in str(message)
    assert "hunter2" not in str(message)


def test_a_setting_in_celerys_flat_style_is_noticed():
    [message] = messages(CELERIAC_BROKER_URL=URL)
    assert (message.id, message.hint) == ("celeriac.W002", 'Write CELERIAC = {"BROKER_URL": ...}.')


@pytest.mark.parametrize(
    ("location", "codes"),
    [
        ("redis://127.0.0.1", ["celeriac.W003"]),
        ([URL, "redis://localhost:6380"], ["celeriac.W003"]),
        ("redis://localhost:6379/1", []),
        ("redis://localhost:6380/0", []),
        ("localhost", []),
    ],
)
def test_a_cache_that_would_flush_the_crawls_is_noticed(location, codes):
    caches = {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": location}}
    assert [message.id for message in messages(CELERIAC={"REDIS_URL": URL}, CACHES=caches)] == codes


def test_spiders_are_found_in_modules_and_packages(make_app):
    first = make_app({"spiders.py": spider("in-a-module")})
    second = make_app({"spiders/__init__.py": "", "spiders/shop.py": spider("in-a-package")})
    with override_settings(INSTALLED_APPS=[first, "celeriac.django", make_app({}), second]):
        assert sorted(registry([])) == ["in-a-module", "in-a-package"]


@pytest.mark.parametrize(
    ("sources", "words"),
    [
        (["\nimport no_such_module"], "spiders.py, line 2"),
        ([spider("hasty", "options = {'dealy': 0}")], "did you mean 'delay'?"),
        ([spider("twin"), spider("twin")], "two spiders are called 'twin'"),
    ],
)
def test_a_broken_spider_fails_the_check_but_not_the_start(sources, words, make_app):
    apps = [make_app({"spiders.py": source}) for source in sources]
    [message] = messages(INSTALLED_APPS=["celeriac.django", *apps])
    assert message.id == "celeriac.E004"
    assert words in message.msg


def test_a_models_module_can_connect(make_app):
    from_host.clear()
    app = make_app({"models.py": "import celeriac\nclient = celeriac.connect()"})
    with override_settings(INSTALLED_APPS=[app, "celeriac.django"]), sys.modules[f"{app}.models"].client as client:
        assert client.list() == []
