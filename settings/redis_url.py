"""Reads a Redis URL, whether it is spelled for redis-py or for Celery."""

import ssl
from typing import Any

from redis.connection import Connection, parse_url

from .errors import BadInput
from .secrets import redact

_VERIFY_MODES = {"none": ssl.CERT_NONE, "optional": ssl.CERT_OPTIONAL, "required": ssl.CERT_REQUIRED}


def connection_options(url: str) -> dict[str, Any]:
    """Returns the keywords for a redis-py connection pool. TLS checks the certificate unless the URL says not to."""
    try:
        options: dict[str, Any] = {
            "connection_class": Connection,
            **parse_url(url.replace("redis+socket:", "unix:", 1)),
        }
        if "virtual_host" in options:
            options["db"] = int(options.pop("virtual_host"))
        if url.startswith("rediss:"):
            mode = _VERIFY_MODES.get(options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_"))
            if mode is None:
                raise ValueError("ssl_cert_reqs must be CERT_REQUIRED, CERT_OPTIONAL or CERT_NONE")
            # Neither kombu nor redis-py before version 6 would check the host name.
            options = {"ssl_check_hostname": mode != ssl.CERT_NONE, **options, "ssl_cert_reqs": mode}
        # Making a connection opens no socket, and finds an unknown option now rather than at the first command.
        of_pool = ("connection_class", "max_connections", "timeout")
        options["connection_class"](**{name: value for name, value in options.items() if name not in of_pool})
    except (TypeError, ValueError) as error:
        why = str(error).rpartition("__init__() ")[2].replace("got an unexpected keyword argument", "it cannot have")
        raise BadInput(redact(f"{url!r} is no Redis URL: {why}")) from None
    return options
