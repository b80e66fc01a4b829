"""One connection, on which requests are asked in turn."""

import socket
from time import monotonic
from typing import cast

from .dialer import Route
from .message import Message
from .protocol import Terms
from .reply import Reply
from .stream import Stream


class Connection:
    def __init__(self, route: Route, stream: Stream) -> None:
        self.route = route
        self.stream = stream

    def ask(self, message: Message, terms: Terms) -> Reply:
        try:
            self._send(message)
            terms.sent_at = monotonic()
            reply = Reply(cast(socket.socket, self.stream), method=message.method)
            reply.begin()
        except BaseException:
            self.close()
            raise
        return reply

    def close(self) -> None:
        self.stream.close()

    def _send(self, message: Message) -> None:
        try:
            self.stream.sendall(message.head)
            if message.body:
                self.stream.sendall(message.body)
        except (BrokenPipeError, ConnectionResetError):
            # A server may refuse a large body, and hang up, before all of it is sent. Its answer can still be read.
            return
