"""What a binding of libcurl must provide."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

Options = dict[int, Any]


class Result(NamedTuple):
    """How a transfer ended. `code` is libcurl's error code, and 0 for success."""

    code: int
    message: str = ""


class Connection(Protocol):
    """A libcurl handle that keeps one connection alive and makes one transfer at a time, in the caller's thread."""

    descriptors: int
    """How many file descriptors it holds while it is idle."""

    def start(self, options: Mapping[int, Any], idempotent: bool) -> None:
        """Begins a transfer. Options that earlier transfers set stay in force."""

    def step(self, seconds: float) -> Result | None:
        """Waits up to `seconds` for the network and does what has become possible. Returns None until the end."""

    def getinfo(self, option: int) -> Any: ...

    def stop(self) -> None:
        """Ends the transfer, whether or not it is complete."""

    def close(self) -> None: ...
