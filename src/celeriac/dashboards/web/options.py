"""Where Flower listens, and who may use it."""

import ipaddress
import re
from typing import Annotated

from pydantic import Field, field_validator

from ...settings.model import Flag, Options

_SERVER = "Server"


def is_loopback(host: str) -> bool:
    """By how it is written: what a name resolves to is up to whoever owns the name."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class FlowerOptions(Options):
    """Each can also come from its FLOWER_ variable."""

    port: Annotated[int, Field(ge=0, le=65535), Flag(_SERVER, "N", "The port; 0 takes any that is free.")] = 5555
    address: Annotated[str, Flag(_SERVER, "HOST", "Where to listen; any but loopback needs a login.")] = "127.0.0.1"
    basic_auth: Annotated[
        str | None, Flag(_SERVER, "USER:PASSWORD", "A login, or several with commas between. Or FLOWER_BASIC_AUTH.")
    ] = None
    url_prefix: Annotated[str | None, Flag(_SERVER, "PATH", "Serve everything under this path, for a proxy.")] = None

    @field_validator("basic_auth")
    @classmethod
    def _logins_are_whole(cls, logins: str) -> str:
        # Flower compares them with hmac.compare_digest, which takes only ASCII.
        if not logins.isascii() or not all(re.fullmatch("[^:]+:.+", login) for login in logins.split(",")):
            raise ValueError("a login is USER:PASSWORD, in ASCII and with no comma")
        return logins

    @field_validator("url_prefix")
    @classmethod
    def _prefix_is_plain(cls, prefix: str) -> str | None:
        # Flower puts it into regular expressions as it is.
        if not re.fullmatch(r"([\w-]+(/[\w-]+)*)?", prefix.strip("/"), re.ASCII):
            raise ValueError("must be a path of letters, digits, _ and -, such as ops/flower")
        return prefix.strip("/") or None
