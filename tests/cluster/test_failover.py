"""A primary is killed and a replica that lacks its last writes takes over, or shards move between primaries."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from celeriac import Unavailable
from tests.cluster.test_crawls import urls_of, visits
from tests.support.clusters import address_of, cut_off_replicas, is_ready, kill, new_cluster_fleet
from tests.support.fleets import PATIENCE, Fleet, Redis, json_lines, until

EVERYWHERE = "--scope", "any", "--allow-network", "127.0.0.0/8"


def read_through_outages(items):
    read = []

    def read_on():
        with suppress(Unavailable):
            for item in items:
                read.append(item)
            return True
        return False

    until(read_on, "the last item")
    return read


def crawl_through_a_failover(fleet, primary, sites, urls):
    """A file, a pipe and a program each get every item once."""
    for _ in range(2):
        fleet.worker()
    options = *EVERYWHERE, "--delay", 0.1, "--name", "all", "-o", "out.jsonl"
    command = fleet.shell.start("crawl", sites[0].url, *options)
    until(lambda: visits(sites) > 30, "a start")
    crawl, piped = fleet.client.get("all"), fleet.shell.start("export", "all", "--follow")
    until(lambda: piped.log, "the export to begin")
    with ThreadPoolExecutor() as threads:
        read = threads.submit(read_through_outages, crawl.items())
        cut_off_replicas(primary)
        before = crawl.status().pages
        until(lambda: crawl.status().pages > before + 60, "writes that the replica lacks")
        kill(primary)
        assert command.wait() == 0, command.log
        assert urls_of(read.result(PATIENCE)) == urls
    assert visits(sites) > len(urls)
    assert urls_of(json_lines((fleet.shell.folder / "out.jsonl").read_text())) == urls
    assert piped.wait() == 0
    assert urls_of(json_lines("\n".join(line for line in piped.log.splitlines() if line.startswith("{")))) == urls


@pytest.mark.parametrize("victim", [0, 2], ids=["the home shard's", "another"])
def test_a_cluster_loses_a_primary_and_the_crawl_nothing(tmp_path, linked, victim):
    with new_cluster_fleet(tmp_path, 3, replicas=1) as fleet:
        crawl_through_a_failover(fleet, fleet.redis.nodes[victim], *linked(24, 30))


def test_sentinels_replace_the_primary_of_the_crawl_and_the_broker(shell, linked):
    with Redis(repl_diskless_sync_delay=0) as primary, Redis() as replica:
        replica.client.replicaof("127.0.0.1", primary.port)
        until(lambda: replica.client.info("replication")["master_link_status"] == "up", "the replica")
        with Sentinel(primary) as sentinel, closing(shell):
            until(lambda: sentinel.client.sentinel_slaves("crawls"), "the sentinel to know the replica")
            with closing((fleet := Fleet(shell, sentinel)).client):
                crawl_through_a_failover(fleet, primary, *linked(12, 40))


class Sentinel(Redis):
    def __init__(self, primary):
        super().__init__()
        self.url = f"redis+sentinel://127.0.0.1:{self.port}/crawls"
        watch = f"sentinel monitor crawls 127.0.0.1 {primary.port} 1\nsentinel down-after-milliseconds crawls 3000\n"
        (self.folder / "sentinel.conf").write_text(f"bind 127.0.0.1\nport {self.port}\n{watch}")

    def command(self):
        return [super().command()[0], str(self.folder / "sentinel.conf"), "--sentinel"]


def test_a_primary_is_added_and_shards_move_in_mid_crawl(tmp_path, linked):
    sites, urls = linked(24, 40)
    with new_cluster_fleet(tmp_path, 3) as fleet:
        cluster = fleet.redis
        cluster.manage("add-node", address_of(new := cluster.add_node()), address_of(cluster.nodes[0]))
        until(lambda: all(map(is_ready, cluster.nodes)), "the new node to join")
        fleet.worker("--concurrency", 8)
        command = fleet.shell.start("crawl", sites[0].url, *EVERYWHERE, "--delay", 0.15, "-o", "out.jsonl")
        until(lambda: visits(sites) > 100, "a start")
        ids = [node.client.execute_command("CLUSTER MYID").decode() for node in cluster.nodes]
        # A key at a time, so that scripts meet a shard that is half moved. These slots have the home shard.
        move = "--cluster-from", ids[0], "--cluster-to", ids[-1], "--cluster-slots", 1400, "--cluster-pipeline", 1
        cluster.manage("reshard", address_of(cluster.nodes[0]), *move)
        assert command.wait() == 0, command.log
        assert new.client.keys("*:domains")
    assert urls_of(json_lines((tmp_path / "out.jsonl").read_text())) == urls
    assert visits(sites) == len(urls)
