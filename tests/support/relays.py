"""A load balancer in front of a server on loopback, which a test can point elsewhere or silence."""

import contextlib
import socket
import threading

from tests.support.wires import Wire


class Relay(Wire):
    """New connections go to the port `to`; open ones stay where they are."""

    request_queue_size = 256

    def __init__(self, to):
        self.to = to
        self.links = []
        """The socket towards the server of each connection so far."""
        self.silenced = set()
        """Those links that stay open but carry nothing."""
        super().__init__(self._relay)

    def _relay(self, near):
        with socket.create_connection(("127.0.0.1", self.to)) as far:
            self.links.append(far)
            threading.Thread(target=self._copy, args=(far, near, far), daemon=True).start()
            self._copy(near, far, far)

    def _copy(self, source, sink, link):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if link not in self.silenced:
                    sink.sendall(data)
        with contextlib.suppress(OSError):
            if link not in self.silenced:
                sink.shutdown(socket.SHUT_RDWR)
