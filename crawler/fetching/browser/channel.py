"""Messages between a worker and its renderer."""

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
        self._socket = sock
        self._deadline = deadline
        self._sending = threading.Lock()
        self._messages = unpacker()

    def send(self, message: Message) -> None:
        with self._sending:
            self._socket.settimeout(self._deadline.left())
            self._socket.sendall(pack(message))

    def receive(self) -> Message:
        while (message := next(self._messages, None)) is None:
            self._socket.settimeout(self._deadline.left())
            if not (data := self._socket.recv(PIECE)):
                raise ConnectionResetError
            self._messages.feed(data)
        return cast(Message, message)
