"""Redis is behind one address, and the connections that are open to it become useless."""

import contextlib
import time
from contextlib import closing

import kombu
import pytest
import redis

from celeriac.crawler.frontier import connections
from celeriac.crawler.frontier.client import RedisClient
from celeriac.crawler.frontier.wakeups import Wakeups
from celeriac.settings.fleet import FleetSettings
from celeriac.tasks.app import App
from tests.fleet.checks import actions, assert_whole, await_visits, held
from tests.support.fleets import PATIENCE, Fleet, Redis, json_lines, until
from tests.support.relays import Relay
from tests.support.sites import pages


@pytest.fixture
def first():
    """A Redis whose `url` leads through its `relay`."""
    with Redis(repl_diskless_sync_delay=0) as server, closing(Relay(server.port)) as server.relay:
        server.url = f"redis://127.0.0.1:{server.relay.port}/0"
        yield server


@pytest.fixture
def fail_over(first):
    """Promotes a replica. The old primary keeps its connections, and hears no more from the new one."""
    with Redis() as second:
        second.client.replicaof("127.0.0.1", first.port)
        until(lambda: second.client.info("replication")["master_link_status"] == "up", "the replica to catch up")

        def promote():
            first.client.execute_command("FAILOVER")
            until(lambda: first.client.info("replication")["master_failover_state"] == "no-failover", "the failover")
            first.client.config_set("masterauth", "wrong")
            second.client.client_kill_filter(_type="slave")
            first.relay.to = second.port
            return second

        yield promote


@pytest.fixture
def fleet(shell, first):
    with closing(shell), closing((made := Fleet(shell, first)).client):
        yield made


@pytest.fixture
def web(site, release):
    """Its crawl stalls half-way until `release` is set."""
    routes = pages(60, width=60)
    return site({path: held(page, release) if n >= 30 else page for n, (path, page) in enumerate(routes.items())})


@pytest.fixture
def quick_checks(monkeypatch):
    monkeypatch.setattr(connections, "_CHECK_EVERY", 0.1)


def test_workers_beat_and_a_following_command_move_to_the_new_primary(fleet, shell, web, release, fail_over):
    workers = [fleet.worker("--pool", pool) for pool in ("threads", "gevent")]
    beat = shell.start("beat")
    options = ("--delay", 0, "--timeout", 80, "--allow-network", "127.0.0.0/8")
    command = shell.start("crawl", web.url, *options, "-o", "out.jsonl")
    await_visits(web, 34)
    until(lambda: fleet.redis.client.keys("celeriac:tick:autoscale"), "beat to tick")
    primary = fail_over().client
    release.set()
    assert command.wait() == 0, command.log
    urls = [record["url"] for record in json_lines((shell.folder / "out.jsonl").read_text())]
    assert sorted(url.removeprefix(web.origin) for url in urls) == sorted(web.routes)
    primary.delete("celeriac:tick:autoscale")
    until(lambda: primary.keys("celeriac:tick:autoscale"), "beat to tick again")
    until(lambda: sum(client["psub"] != "0" for client in primary.client_list()) == 3, "all to await commands")
    assert "Traceback" not in "".join(process.log for process in (*workers, beat))


def test_a_process_that_only_reads_and_listens_moves_too(first, fail_over, quick_checks):
    with closing(RedisClient(first.url)) as reader, listening(first.url, "fanout") as broker:
        assert reader.call("GET", "news") is None
        fail_over().client.set("news", "fresh")
        until(lambda: reader.call("GET", "news") == b"fresh", "the reader to move")
        with pytest.raises(redis.ConnectionError):
            listen(broker, PATIENCE)


def test_a_reader_never_goes_back_from_the_new_primary_to_the_old(first, fail_over):
    with closing(RedisClient(first.url)) as older, closing(RedisClient(first.url)) as newer:
        older.call("PING")
        fail_over().client.set("news", "fresh")
        assert [reader.call("GET", "news") for reader in (newer, older)] == [b"fresh"] * 2


def test_work_goes_on_when_open_connections_stay_silent_for_ever(fleet, first, web, release):
    worker, crawl = fleet.worker(), fleet.crawl(web.url, timeout=80)
    await_visits(web, 34)
    fleet.client.close()
    first.relay.silenced.update(first.relay.links)
    release.set()
    assert_whole(fleet, crawl, web)
    # Busy slots find their own work, but only a live dispatcher opens a crawl.
    assert_whole(fleet, fleet.crawl(web.url, name="later"), web)
    # The line depends on which of the worker's connections meets the silence first.
    assert {"dispatch-failed", "redis-unavailable"} & set(actions(worker))
    assert "Traceback" not in worker.log


def test_a_dispatcher_notices_that_its_subscription_is_silent(first, quick_checks, monkeypatch):
    with closing(RedisClient(first.url)) as client, closing(Wakeups(client)) as wakeups:

        def sleep_for(seconds):
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                wakeups.listen(True)
                wakeups.wait(0.05)

        sleep_for(0.5)
        monkeypatch.setattr(connections, "REPLY_TIMEOUT", 0.3)
        first.relay.silenced.update(first.relay.links)
        with pytest.raises(redis.ConnectionError, match="silent"):
            sleep_for(PATIENCE)


@pytest.mark.parametrize("kind", ["direct", "fanout"])
def test_a_listener_tells_a_quiet_broker_from_a_silent_connection(first, kind, quick_checks, monkeypatch):
    with listening(first.url, kind) as broker:
        listen(broker, 0.5)
        monkeypatch.setattr(connections, "REPLY_TIMEOUT", 0.3)
        first.relay.silenced.update(first.relay.links)
        with pytest.raises(redis.ConnectionError, match="silent"):
            listen(broker, PATIENCE)


@contextlib.contextmanager
def listening(url, kind):
    """Yields a broker connection that consumes from a queue, by BRPOP or by a subscription."""
    broker = App(FleetSettings(redis_url=url)).connection_for_read()
    broker.Consumer([kombu.Queue("quiet", kombu.Exchange(kind, kind))], callbacks=[print]).consume()
    listen(broker, 0.1)
    yield broker
    broker.default_channel._disconnect_pools()


def listen(broker, seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(TimeoutError):
            broker.drain_events(timeout=0.05)
