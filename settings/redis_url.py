"""Reads a Redis URL, whether it is spelled for redis-py or for Celery, or names sentinels or a cluster."""

import ssl
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from redis.connection import Connection, parse_url

from .errors import BadInput
from .secrets import redact

DEFAULT_SHARDS, MAX_SHARDS = 12, 240
_VERIFY_MODES = {"none": ssl.CERT_NONE, "optional": ssl.CERT_OPTIONAL, "required": ssl.CERT_REQUIRED}
_DEFAULT_PORTS = {"sentinel": 26379, "cluster": 6379}


class RedisAddress(NamedTuple):
    options: dict[str, Any]
    """The keywords for a redis-py connection pool."""
    kind: Literal["single", "sentinel", "cluster"] = "single"
    hosts: tuple[tuple[str, int], ...] = ()
    """The sentinels, or some of the cluster's nodes."""
    service: str = ""
    sentinel_password: str | None = None
    shards: int = 1


def read_address(url: str) -> RedisAddress:
    """Reads any URL that `--redis` takes. TLS checks the certificate unless the URL says not to."""
    try:
        scheme, _, kind = url.partition("://")[0].partition("+")
        address = _of_several(url, scheme, kind) if kind in _DEFAULT_PORTS else RedisAddress(_options(url))
        # Making a connection opens no socket, and finds an unknown option now rather than at the first command.
        of_pool, options = ("connection_class", "max_connections", "timeout"), address.options
        options["connection_class"](**{name: value for name, value in options.items() if name not in of_pool})
    except (TypeError, ValueError) as error:
        why = str(error).rpartition("__init__() ")[2].replace("got an unexpected keyword argument", "it cannot have")
        raise BadInput(redact(f"{url!r} is no Redis URL: {why}")) from None
    return address


def _options(url: str) -> dict[str, Any]:
    options: dict[str, Any] = {"connection_class": Connection, **parse_url(url.replace("redis+socket:", "unix:", 1))}
    if "virtual_host" in options:
        options["db"] = int(options.pop("virtual_host"))
    if url.startswith("rediss:"):
        mode = _VERIFY_MODES.get(options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_"))
        if mode is None:
            raise ValueError("ssl_cert_reqs must be CERT_REQUIRED, CERT_OPTIONAL or CERT_NONE")
        # Neither kombu nor redis-py before version 6 would check the host name.
        options = {"ssl_check_hostname": mode != ssl.CERT_NONE, **options, "ssl_cert_reqs": mode}
    return options


def split_hosts(url: str) -> list[str]:
    """Returns a URL that lists several hosts as one URL for each."""
    start, _, rest = url.partition("://")
    end = min((at for mark in "/?#" if (at := rest.find(mark)) >= 0), default=len(rest))
    login, sign, hosts = rest[:end].rpartition("@")
    return [f"{start}://{login}{sign}{host.strip()}{rest[end:]}" for host in hosts.split(",")]


def _of_several(url: str, scheme: str, kind: str) -> RedisAddress:
    places = [urlsplit(each) for each in split_hosts(url)]
    if not all(place.hostname for place in places):
        raise ValueError("it needs a list of hosts, such as one:6379,two:6379")
    hosts = tuple((place.hostname or "", place.port or _DEFAULT_PORTS[kind]) for place in places)
    path = places[0].path.strip("/")
    service, _, database = path.partition("/") if kind == "sentinel" else ("", "", path)
    options = _options(f"{scheme}://{places[0].netloc}/{database}?{places[0].query}")
    if kind == "sentinel":
        if not service or not (database or "0").isdecimal():
            raise ValueError("its path must be the sentinels' name for the primary, and may add a database: /crawls/0")
        return RedisAddress(options, "sentinel", hosts, unquote(service), options.pop("sentinel_password", None))
    if database not in ("", "0") or options.pop("db", 0):
        raise ValueError("a cluster has only database 0")
    shards = str(options.pop("shards", DEFAULT_SHARDS))
    if not (shards.isdecimal() and 1 < int(shards) <= MAX_SHARDS):
        raise ValueError(f"shards must be a number from 2 to {MAX_SHARDS}")
    return RedisAddress(options, "cluster", hosts, shards=int(shards))
