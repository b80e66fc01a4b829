import os
import re

import pytest

from celeriac.cli import run
from tests.support.clusters import new_cluster_fleet
from tests.support.fleets import Ran, new_fleet


@pytest.fixture(scope="package")
def shared(tmp_path_factory):
    """One fleet for all these tests. Each site is a domain of its own, so they do not meet at a gate."""
    folder = tmp_path_factory.mktemp("fleet")
    with new_cluster_fleet(folder, 1) if os.environ.get("ON_A_CLUSTER") else new_fleet(folder) as fleet:
        fleet.worker("--concurrency", 8)
        yield fleet


class Command:
    """The command line, run in this process to spare each call the start of Python."""

    def __init__(self, capture):
        self._capture = capture

    def __call__(self, *args, status=0):
        self._capture.readouterr()
        ran = Ran(run([str(word) for word in args]), *self._capture.readouterr())
        assert ran.status == status, ran.err
        return ran

    def crawl(self, *args, **kwargs):
        return self("crawl", "--delay", 0, *args, **kwargs)

    def ask(self, *args):
        return self(*args, "--json").records

    def status(self, name):
        return self.ask("status", name)[0]

    def reasons(self, name):
        """Why each path failed or was skipped."""
        listed = self.ask("failures", name, "--skipped")
        return {re.sub("^https?://[^/]+", "", each["url"]): each["reason"] for each in listed}


@pytest.fixture
def bare(capfd, monkeypatch, tmp_path):
    """The command in an empty folder, with no shared fleet."""
    monkeypatch.chdir(tmp_path)
    for variable in [each for each in os.environ if each.startswith("CELERIAC_")]:
        monkeypatch.delenv(variable)
    return Command(capfd)


@pytest.fixture
def command(bare, shared, monkeypatch):
    monkeypatch.setenv("CELERIAC_REDIS_URL", shared.redis.url)
    return bare


@pytest.fixture
def name(request):
    """For the test's crawl."""
    return request.node.name
