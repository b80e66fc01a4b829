"""Ports for servers that a test starts later, or starts again."""

import itertools
import os
import socket

# The kernel hands out ports from 32768 on, so nobody takes one of these meanwhile. Each test process has its own.
_FIRST = 11000 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw20").removeprefix("gw")) % 21 * 1000
_ports = itertools.cycle(range(_FIRST, _FIRST + 1000))


def free_port():
    for port in itertools.islice(_ports, 1000):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
    raise AssertionError(f"ports {_FIRST} to {_FIRST + 999} are all taken")
