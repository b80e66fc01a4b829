import shutil
from pathlib import Path

import django
import pytest
from celery import signals
from django.conf import settings
from django.test import override_settings

from celeriac.crawler.spiders.discovery import discovered
from celeriac.django.connections import _on_worker_init
from celeriac.settings.fleet import from_host
from tests.support.fleets import Redis

ROOT = Path(__file__).resolve().parents[2]


def copy_project(source, shell):
    shutil.copytree(source, shell.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.sqlite3*"))


@pytest.fixture(scope="module")
def server():
    with Redis() as running:
        yield running


@pytest.fixture
def installed(server, monkeypatch):
    """The app in this process, on an empty Redis. It leaves nothing behind for other tests' clients and fleets."""
    if not settings.configured:
        memory = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
        settings.configure(DATABASES={"default": memory, "other": dict(memory)}, LOGGING_CONFIG=None)
        django.setup()
    for name in ("REDIS_URL", "BROKER_URL", "SPIDERS", "MAX_QUEUES"):
        monkeypatch.delenv(f"CELERIAC_{name}", raising=False)
    server.client.flushall()
    with override_settings(CELERIAC={"REDIS_URL": server.url}), override_settings(INSTALLED_APPS=["celeriac.django"]):
        yield
    from_host.clear()
    discovered.clear()
    signals.celeryd_init.disconnect(_on_worker_init)
