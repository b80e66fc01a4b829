"""kombu's Redis transport, on connections that survive a failover or a silence, and fewer of them."""

from typing import Any

from kombu import connection
from kombu.transport import redis

from ..crawler.frontier.connections import ConnectionPool, Sentinels
from ..settings.redis_url import read_address

_POLL_SECONDS = 0.1
"""How long a BRPOP blocks. A new queue, and a shutdown, wait for the present one to end."""
_LONGEST_RETRY_WAIT = 4


class _Poller(redis.MultiChannelPoller):  # type: ignore[misc]
    """kombu calls these two before each poll, and would itself wait for ever on a silent connection."""

    def _register_BRPOP(self, channel: Any) -> None:
        super()._register_BRPOP(channel)
        channel.client.connection.check_listener()

    def _register_LISTEN(self, channel: Any) -> None:
        super()._register_LISTEN(channel)
        channel.subclient.connection.check_listener(channel._subscribe)


class _Channel(redis.Channel):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.client = self._create_client(asynchronous=True)

    def _create_client(self, asynchronous: bool = False) -> Any:
        # kombu's first PING would open a second connection, which a channel that only sends never uses again.
        return super()._create_client(asynchronous and self._registered)

    def _get_pool(self, asynchronous: bool = False) -> ConnectionPool:
        options = {name: value for name, value in self._connparams(asynchronous).items() if value is not None}
        self.keyprefix_fanout: str = self.keyprefix_fanout.format(db=options["db"])
        url = self.connection.client.transport_options.get("sentinel_url")
        return ConnectionPool(sentinels=url and Sentinels.of(read_address(url)), **options)

    def _brpop_start(self, timeout: float = _POLL_SECONDS) -> None:
        super()._brpop_start(timeout)


class _Transport(redis.Transport):  # type: ignore[misc]
    Channel = _Channel

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.cycle = _Poller()


class _BrokerConnectionPool(connection.ConnectionPool):  # type: ignore[misc]
    def new(self) -> Any:
        # kombu's would be of its own class, whatever the class of the connection that the pool is for.
        return self.connection.clone()


class BrokerConnection(connection.Connection):  # type: ignore[misc]
    """Uses the transport above for any Redis, and comes back within seconds of an outage's end, however long it was."""

    def get_transport_cls(self) -> Any:
        transport = super().get_transport_cls()
        return _Transport if transport is redis.Transport else transport

    def Pool(self, limit: int | None = None, **kwargs: Any) -> Any:
        return _BrokerConnectionPool(self, limit, **kwargs)

    def ensure_connection(self, *args: Any, **kwargs: Any) -> Any:
        return super().ensure_connection(*args, **{"interval_max": _LONGEST_RETRY_WAIT} | kwargs)

    def _extract_failover_opts(self) -> Any:
        return super()._extract_failover_opts() | {"interval_max": _LONGEST_RETRY_WAIT}
