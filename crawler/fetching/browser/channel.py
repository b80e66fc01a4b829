"""Messages between a worker and its renderer."""

import contextlib
import socket
import threading
from typing import Any, cast

import msgpack

from ..deadline import Deadline

Message = dict[str, Any]

PIECE = 1 << 16


def pack(message: Message) -> bytes:
    # A page's strings can hold lone surrogates.
    return cast(bytes, msgpack.packb(message, unicode_errors="replace"))


def unpacker() -> Any:
    # The size cap is the crawl's to set, so msgpack's own is lifted.
    return msgpack.Unpacker(max_buffer_size=0)


class Channel:
    """The worker's end of a page's socket. One thread receives, and any may send."""

    def __init__(self, sock: socket.socket, deadline: Deadline) -> None:
        self.deadline = deadline
        self._socket = sock
        self._sending = threading.Lock()
        self._messages = unpacker()
        self._error: Exception | None = None

    def send(self, message: Message) -> None:
        with self._sending:
            self._socket.settimeout(self.deadline.left())
            self._socket.sendall(pack(message))

    def receive(self) -> Message:
        while (message := next(self._messages, None)) is None:
            self._socket.settimeout(self.deadline.left())
            with contextlib.suppress(TimeoutError):  # the deadline may have moved
                if not (data := self._socket.recv(PIECE)):
                    raise self._error or ConnectionResetError
                self._messages.feed(data)
        if self._error:
            raise self._error
        return cast(Message, message)

    def give_time(self, seconds: float) -> None:
        """Moves the page's deadline, at both ends."""
        self.deadline.extend_to(self.deadline.left() + seconds)
        self.send({"held": seconds})

    def abort(self, error: Exception) -> None:
        """Has `receive` raise the error."""
        self._error = self._error or error
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RD)
