"""Opens the server that a URL names: a single Redis, the primary that sentinels name, or a cluster."""

import itertools
import threading
import time
from typing import Any

import redis
from redis.cluster import ClusterNode, RedisCluster
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import ClusterDownError, MovedError, SlotNotCoveredError

from ...settings.redis_url import RedisAddress
from . import keys
from .connections import ConnectionPool, Sentinels

_LOOK_EVERY = 0.2


class SingleServer:
    """It holds one shard."""

    def __init__(self, address: RedisAddress, max_connections: int) -> None:
        self.roots = [str(keys.PREFIX)]
        """What each shard's keys start with."""
        self.failovers = 0
        """How often this process has met a server that may have lost its last writes."""
        options = {"max_connections": max_connections, **address.options}
        self._pool = ConnectionPool(sentinels=Sentinels.of(address), on_reconnect=self._count_failover, **options)
        self._redis = redis.Redis(connection_pool=self._pool)

    def _count_failover(self) -> None:
        self.failovers += 1

    def holder_of(self, root: str) -> redis.Redis:
        """Returns a client of the very server that holds a shard now."""
        return self._redis

    def execute(self, root: str, command: tuple[Any, ...]) -> Any:
        return self._redis.execute_command(*command)

    def close(self) -> None:
        self._pool.disconnect()


def root_of(shard: int, shards: int) -> str:
    """Returns what a shard's keys start with on a cluster.

    The shards' hash slots are evenly spaced, so primaries with equal ranges of slots get equally many shards.
    """
    least = shard * REDIS_CLUSTER_HASH_SLOTS // shards + 8
    tag = next(n for n in itertools.count() if 0 <= key_slot(b"%d" % n) - least < 16)
    return f"{keys.PREFIX}{{{tag}}}:"


class Cluster:
    """redis-py finds each shard's primary, and follows it through a failover or a resharding."""

    def __init__(self, address: RedisAddress, max_connections: int) -> None:
        self.roots = [root_of(shard, address.shards) for shard in range(address.shards)]
        self.failovers = 0
        self._address = address
        self._max_connections = max_connections
        self._lock = threading.Lock()
        self._client: RedisCluster | None = None
        self._slots = {root: key_slot(root.encode()) for root in self.roots}
        self._primaries: dict[str, str] = {}
        self._looked_at = 0.0

    def _count_failover(self) -> None:
        self.failovers += 1

    def _pool(self, host: str, port: int, **_: Any) -> ConnectionPool:
        options = {"max_connections": self._max_connections, **self._address.options, "host": host, "port": port}
        # In redis-py 5, only this parser knows a cluster's errors, such as MOVED. Later, every parser does.
        if parser := getattr(redis.cluster, "ClusterParser", None):
            options["parser_class"] = parser
        return ConnectionPool(on_reconnect=self._count_failover, checks_role=False, **options)

    def _cluster(self) -> RedisCluster:
        """Returns redis-py's client. It is made only now, because making it connects."""
        with self._lock:
            if not self._client:
                first, *others = self._address.hosts
                nodes = [ClusterNode(host, port) for host, port in others]
                # Its pools are made by `connection_pool_class` only if it has a URL.
                self._client = RedisCluster(
                    url="redis://{}:{}".format(f"[{first[0]}]" if ":" in first[0] else first[0], first[1]),
                    startup_nodes=nodes,
                    connection_pool_class=self._pool,
                    require_full_coverage=False,
                    protocol=2,
                )
            return self._client

    def holder_of(self, root: str) -> redis.Redis:
        cluster = self._client or self._cluster()
        node = cluster.nodes_manager.get_node_from_slot(self._slots[root])
        if self._primaries.setdefault(root, node.name) != node.name:
            self._primaries[root] = node.name
            self._count_failover()
        holder: redis.Redis = cluster.get_redis_connection(node)
        return holder

    def execute(self, root: str, command: tuple[Any, ...]) -> Any:
        """Raises while a shard is moving, rather than ask the new primary, since each has only a part of it."""
        try:
            return self.holder_of(root).execute_command(*command)
        except (redis.ConnectionError, redis.TimeoutError, ClusterDownError, MovedError, SlotNotCoveredError):
            self._look_again()
            raise

    def _look_again(self) -> None:
        """Has redis-py find out again where the shards are. One thread at a time does that for all."""
        if self._client and time.monotonic() > self._looked_at + _LOOK_EVERY and self._lock.acquire(blocking=False):
            try:
                self._client.nodes_manager.initialize()
            finally:
                self._looked_at = time.monotonic()
                self._lock.release()

    def close(self) -> None:
        for node in self._client.get_nodes() if self._client else ():
            if node.redis_connection:
                node.redis_connection.connection_pool.disconnect()
