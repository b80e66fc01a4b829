"""A loopback server that sends exactly the bytes that a test gives it."""

import contextlib
import socketserver
import threading
import time


def drip(first, again):
    """A script that never ends its answer, and is never silent for long."""

    def script(sock):
        sock.recv(1 << 16)
        sock.sendall(first)
        while True:
            sock.sendall(again)
            time.sleep(0.02)

    return script


class Wire(socketserver.ThreadingTCPServer):
    """`script` is the answer to one request, or a function of each connection's socket."""

    daemon_threads = True

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), None)
        self.script = script
        self.connections = 0
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, request, client_address):
        self.connections += 1
        with contextlib.suppress(OSError):
            if callable(self.script):
                self.script(request)
            else:
                request.recv(1 << 16)
                request.sendall(self.script)

    def close(self):
        self.shutdown()
        self.server_close()
