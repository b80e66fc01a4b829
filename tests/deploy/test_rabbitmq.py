"""`--broker` with a real RabbitMQ."""

import getpass
import os
import shutil
import subprocess
import threading

import pytest

from tests.fleet.checks import assert_whole, await_visits, held
from tests.support.databases import ROOT, Server
from tests.support.fleets import until
from tests.support.ports import free_port
from tests.support.sites import pages

pytestmark = pytest.mark.rabbitmq

# conda-forge's is version 4. Debian's own script in sbin only switches to the system's user and folders.
PATH = os.pathsep.join([f"{ROOT}/.tools/rabbitmq-server/bin", "/usr/lib/rabbitmq/bin", os.environ["PATH"]])


class RabbitMQ(Server):
    def prepare(self):
        self.url = f"amqp://crawler:hush@127.0.0.1:{self.port}//"
        settings = [f"listeners.tcp.1 = 127.0.0.1:{self.port}", "default_user = crawler", "default_pass = hush"]
        (self.folder / "rabbit.conf").write_text(
            "\n".join([*settings, "distribution.listener.interface = 127.0.0.1\n"])
        )
        (self.folder / "plugins").write_text("[].\n")
        self.mapper_port = str(free_port())
        own = {
            "CONFIG_FILE": "rabbit.conf",
            "ENABLED_PLUGINS_FILE": "plugins",
            "MNESIA_BASE": "data",
            "LOG_BASE": "logs",
        }
        env = {f"RABBITMQ_{name}": str(self.folder / path) for name, path in own.items()}
        env |= {
            "RABBITMQ_NODENAME": f"{getpass.getuser()}{self.port}@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
        }
        self.identity = {
            "env": os.environ | env | {"HOME": str(self.folder), "ERL_EPMD_PORT": self.mapper_port, "PATH": PATH}
        }
        # Erlang would otherwise start a port mapper that outlives the test.
        self.mapper = subprocess.Popen(["epmd", "-address", "127.0.0.1", "-port", self.mapper_port], **self.identity)

    def command(self):
        return [shutil.which("rabbitmq-server", path=PATH)]

    def __exit__(self, *_):
        super().__exit__()
        self.mapper.kill()
        self.mapper.wait()


@pytest.fixture(scope="module")
def rabbit():
    with RabbitMQ() as server:
        yield server


def test_a_private_fleet_sends_its_messages_there(rabbit, shell, site):
    assert len(shell.crawl(site(pages(30)).url, "--broker", rabbit.url).records) == 30
    log = (shell.folder / ".celeriac/fleet.log").read_text()
    assert "amqp://crawler:**@" in log
    assert "hush" not in log


def test_a_shared_fleet_scales_and_outlives_the_brokers_restart(rabbit, fleet, shell, site):
    shell.env["CELERIAC_BROKER_URL"] = rabbit.url
    fleet.worker("--min-concurrency", 2)
    shell.start("beat", "--scale-up-below", 100, "--scale-down-above", 100)
    web = site(pages(1000, after=0.3, width=100))
    crawl = fleet.crawl(web.url, domain_concurrency=16)
    until(lambda: fleet.client.fleet().workers[0].concurrency > 2, "the pool to grow")
    await_visits(web, 50)
    rabbit.stop()
    assert crawl.status().state == "running"
    rabbit.start()
    assert_whole(fleet, crawl, web)
    assert fleet.redis.client.keys("celeriac:broker:*") == []


@pytest.mark.parametrize("pool", ["threads", "gevent"])
def test_every_added_slot_gets_work_in_each_of_two_workers_of_one_name(rabbit, fleet, shell, site, pool):
    shell.env["CELERIAC_BROKER_URL"] = rabbit.url
    for _ in range(2):
        shell.start(
            "worker", "--hostname", "twin@test", "--pool", pool, "--min-concurrency", 2, "--max-concurrency", 16
        )
    shell.start("beat", "--scale-cooldown", 0.5, "--scale-up-below", 100, "--scale-down-above", 100)
    routes, release = pages(100, width=100), threading.Event()
    web = site({path: page if path == "/" else held(page, release) for path, page in routes.items()})
    crawl = fleet.crawl(web.url, domain_concurrency=100, timeout=80)
    try:
        until(lambda: web.busy >= 32, "32 requests in flight", timeout=60)
    finally:
        release.set()
    assert_whole(fleet, crawl, web)
    assert web.busiest == 32


def test_a_wrong_login_is_named_without_its_password(rabbit, shell, site):
    ran = shell.crawl(site().url, "--broker", rabbit.url.replace("hush", "hush2"), status=1)
    assert "cannot use the broker" in ran.err
    assert "hush" not in ran.err
