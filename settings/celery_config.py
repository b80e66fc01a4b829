"""Celery's configuration. A message is only a ticket, so nothing here tries to keep one from being lost."""

import ssl
from typing import Any
from urllib.parse import quote

from .errors import BadInput
from .fleet import FleetSettings
from .redis_url import read_address

BROKER_PREFIX = "celeriac:broker:"


def broker_config(settings: FleetSettings, database: int | None = None) -> dict[str, Any]:
    """Returns the settings that name the broker. On a Redis, `database` replaces the URL's own."""
    url = settings.broker_url or settings.redis
    if "+cluster:" in url.partition("//")[0]:
        raise BadInput("Celery cannot use a cluster as its broker; name one with --broker or CELERIAC_BROKER_URL")
    config: dict[str, Any] = {"broker_transport_options": {}}
    if url.startswith(("redis", "unix")):
        if read_address(url).kind == "sentinel":
            config["broker_transport_options"]["sentinel_url"] = url  # for celeriac's own transport
        url, config["broker_use_ssl"] = _for_kombu(url, database)
    elif url.startswith("amqps://"):
        # Left to itself, kombu checks no certificate. A `server_hostname` of None stands for the URL's.
        config["broker_use_ssl"] = {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": None}
    # CELERY_BROKER_URL, which is the host application's, would override `broker_url`. It leaves these two alone.
    return config | {"broker_read_url": url, "broker_write_url": url}


def _for_kombu(url: str, database: int | None) -> tuple[str, dict[str, Any] | None]:
    """Returns a Redis URL as kombu spells it, and its TLS options."""
    parts = read_address(url).options
    user, password = (quote(parts.get(name, ""), safe="") for name in ("username", "password"))
    login = f"{user}:{password}@" if password else ""
    database = parts.get("db", 0) if database is None else database
    if "path" in parts:
        return f"redis+socket://{login}{quote(parts['path'])}?virtual_host={database}", None
    host = parts.get("host", "localhost")
    plain = f"redis://{login}{f'[{host}]' if ':' in host else host}:{parts.get('port', 6379)}/{database}"
    return plain, {name: value for name, value in parts.items() if name.startswith("ssl_")} or None


def celery_config(settings: FleetSettings) -> dict[str, Any]:
    config = broker_config(settings)
    if config["broker_read_url"].startswith("redis"):
        config["broker_transport_options"] |= {
            # Without a prefix, our workers would answer the host application's `celery inspect`.
            "global_keyprefix": BROKER_PREFIX,
            # BRPOP lists every queue once for each step.
            "priority_steps": [0],
            "ack_emulation": False,
        }
    return config | {
        "accept_content": ["json"],
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "broker_channel_error_retry": True,
        "control_exchange": "celeriac",
        # RabbitMQ 4 is dropping queues that are neither durable nor exclusive.
        "control_queue_exclusive": True,
        "event_queue_exclusive": True,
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
