"""A real Redis Cluster on loopback, and a fleet on it."""

import contextlib
import signal
import subprocess

from tests.support.databases import program
from tests.support.fleets import PATIENCE, Fleet, Redis, Shell, until
from tests.support.ports import free_port


class Cluster(contextlib.ExitStack):
    """Inside its block, `nodes` are running, the primaries first, and so is a `broker`."""

    def __init__(self, primaries, replicas=0, **options):
        super().__init__()
        self._shape, self._options, self.nodes = (primaries, replicas), options, []

    def __enter__(self):
        primaries, replicas = self._shape
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.broker = self.enter_context(Redis())
            addresses = [address_of(self.add_node()) for _ in range(primaries * (1 + replicas))]
            self.url, self.client = f"redis+cluster://{','.join(addresses)}", self.nodes[0].client
            if len(addresses) == 1:
                self.client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
            else:
                self.manage("create", *addresses, "--cluster-replicas", replicas)
            until(lambda: all(map(is_ready, self.nodes)), "the cluster to form")
            on_failure.pop_all()
        return self

    def add_node(self):
        own = {"cluster_port": free_port(), "cluster_node_timeout": 2000, "repl_diskless_sync_delay": 0}
        # A replica may take over however long it has been cut off.
        own |= {"cluster_replica_validity_factor": 0, "repl_ping_replica_period": 1}
        self.nodes.append(self.enter_context(Redis(cluster_enabled="yes", **own | self._options)))
        return self.nodes[-1]

    def manage(self, *words):
        command = [program("redis-cli", "redis-server"), "--cluster", *map(str, words), "--cluster-yes"]
        subprocess.run(command, check=True, capture_output=True, timeout=PATIENCE)

    def keys(self, pattern):
        return [key for node in self.nodes for key in node.client.keys(pattern)]


def address_of(node):
    return f"127.0.0.1:{node.port}"


def is_ready(node):
    is_in_step = node.client.info("replication").get("master_link_status", "up") == "up"
    return is_in_step and node.client.execute_command("CLUSTER INFO")["cluster_state"] == "ok"


def cut_off_replicas(primary):
    """Keeps a primary's replicas from getting any more of its writes."""
    primary.client.execute_command("ACL", "SETUSER", "default", "-psync", "-sync")
    primary.client.client_kill_filter(_type="slave")


def kill(node):
    node.process.send_signal(signal.SIGKILL)
    node.process.wait()


@contextlib.contextmanager
def new_cluster_fleet(folder, primaries, replicas=0, **options):
    """A shared fleet with no worker yet."""
    with Cluster(primaries, replicas, **options) as cluster, contextlib.closing(Shell(folder)) as shell:
        shell.env["CELERIAC_BROKER_URL"] = cluster.broker.url
        fleet = Fleet(shell, cluster)
        with contextlib.closing(fleet.client):
            yield fleet
