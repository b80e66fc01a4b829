"""Celery's configuration. A message is only a ticket, so nothing here tries to keep one from being lost."""

import ssl
from typing import Any
from urllib.parse import quote

from redis.connection import parse_url

from .errors import BadInput
from .fleet import FleetSettings
from .secrets import redact

BROKER_PREFIX = "celeriac:broker:"

_CERT_REQS = {"none": ssl.CERT_NONE, "optional": ssl.CERT_OPTIONAL, "required": ssl.CERT_REQUIRED}


def broker_config(settings: FleetSettings, database: int | None = None) -> dict[str, Any]:
    """Where the messages go: on a Redis, to the URL's database unless another is given.

    A Redis URL is written as redis-py takes it, which is not quite as kombu does.
    """
    url = settings.broker_url or settings.redis
    config: dict[str, Any] = {"broker_transport_options": {}}
    if url.startswith(("redis://", "rediss://", "unix://")):
        url, config["broker_use_ssl"] = _for_kombu(url, database)
        config["broker_transport_options"] = {"socket_connect_timeout": 5, "socket_timeout": 30}
    elif url.startswith("amqps://"):
        # Left to itself, kombu checks no certificate. A `server_hostname` of None stands for the URL's.
        config["broker_use_ssl"] = {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": None}
    # CELERY_BROKER_URL, which is the host application's, would override `broker_url`. It leaves these two alone.
    return config | {"broker_read_url": url, "broker_write_url": url}


def _for_kombu(url: str, database: int | None) -> tuple[str, dict[str, Any] | None]:
    try:
        parts: dict[str, Any] = dict(parse_url(url))
    except ValueError as error:
        raise BadInput(redact(f"{url!r} is no Redis URL: {error}")) from None
    user, password = (quote(parts.get(name, ""), safe="") for name in ("username", "password"))
    login = f"{user}:{password}@" if password else ""
    database = parts.get("db", 0) if database is None else database
    if "path" in parts:
        return f"redis+socket://{login}{quote(parts['path'])}?virtual_host={database}", None
    host = parts.get("host", "localhost")
    plain = f"redis://{login}{f'[{host}]' if ':' in host else host}:{parts.get('port', 6379)}/{database}"
    if not url.startswith("rediss"):
        return plain, None
    # Left to itself, kombu checks no certificate.
    tls = {name: value for name, value in parts.items() if name.startswith("ssl_")}
    return plain, tls | {"ssl_cert_reqs": _CERT_REQS.get(tls.get("ssl_cert_reqs", ""), ssl.CERT_REQUIRED)}


def celery_config(settings: FleetSettings) -> dict[str, Any]:
    config = broker_config(settings)
    if config["broker_read_url"].startswith("redis"):
        config["broker_transport_options"] |= {
            # Without a prefix, our workers would answer the host application's `celery inspect`.
            "global_keyprefix": BROKER_PREFIX,
            # BRPOP lists every queue once for each step.
            "priority_steps": [0],
            # A new queue, and a shutdown, wait out the present BRPOP.
            "polling_interval": 0.1,
            "ack_emulation": False,
            "max_connections": 2**20,
        }
    return config | {
        "accept_content": ["json"],
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "broker_channel_error_retry": True,
        "control_exchange": "celeriac",
        "event_exchange": "celeriac.events",
        "event_queue_prefix": "celeriac.events",
        "task_default_delivery_mode": "transient",
        "task_ignore_result": True,
        # Together these make a worker take no more messages than it has free slots.
        "task_acks_late": True,
        "worker_prefetch_multiplier": 1,
        "worker_enable_prefetch_count_reduction": False,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
        "worker_detect_quorum_queues": False,
        "worker_disable_rate_limits": True,
    }
