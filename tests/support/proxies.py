"""A proxy on loopback that speaks HTTP, SOCKS4 and SOCKS5, and reaches only the sites that it is given."""

import base64
import contextlib
import socket
import socketserver
import struct
import threading
from urllib.parse import urlsplit


def _pump(read, sink):
    with contextlib.suppress(OSError, ValueError):
        while data := read(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        socket.socket.shutdown(sink, socket.SHUT_RDWR)


class _Client(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError, ValueError, IndexError):
            greet = {4: self.socks4, 5: self.socks5}.get(self.rfile.peek(1)[0], self.http)
            if upstream := greet():
                with upstream:
                    threading.Thread(target=_pump, args=(upstream.recv, self.request), daemon=True).start()
                    _pump(self.rfile.read1, upstream)

    def http(self):
        head = b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n"))
        method, target, _ = head.decode("latin-1").split(maxsplit=2)
        if self.server.login and base64.b64encode(self.server.login.encode()) not in head:
            self.wfile.write(b"HTTP/1.1 407 Login\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            return None
        parts = urlsplit(f"//{target}" if method == "CONNECT" else target)
        upstream = self.server.reach(parts.hostname, parts.port)
        if not upstream:
            self.wfile.write(b"HTTP/1.1 502 Down\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        elif method == "CONNECT":
            self.wfile.write(b"HTTP/1.1 200 Open\r\n\r\n")
        else:
            upstream.sendall(head + b"\r\n")
        return upstream

    def socks4(self):
        _, port, address = struct.unpack(">HH4s", self.rfile.read(8))
        self.until_zero()
        host = self.until_zero() if address[:3] == bytes(3) else socket.inet_ntoa(address)
        upstream = self.server.reach(host, port)
        self.wfile.write(bytes([0, 90 if upstream else 91]) + bytes(6))
        return upstream

    def socks5(self):
        self.rfile.read(1)
        self.counted()
        self.wfile.write(b"\5\2" if self.server.login else b"\5\0")
        if self.server.login:
            self.rfile.read(1)
            right = f"{self.counted()}:{self.counted()}" == self.server.login
            self.wfile.write(b"\1\0" if right else b"\1\1")
            if not right:
                return None
        host = self.counted() if self.rfile.read(4)[3] == 3 else socket.inet_ntoa(self.rfile.read(4))
        upstream = self.server.reach(host, int.from_bytes(self.rfile.read(2)))
        self.wfile.write(bytes([5, 0 if upstream else 5, 0, 1]) + bytes(6))
        return upstream

    def counted(self):
        return self.rfile.read(self.rfile.read(1)[0]).decode()

    def until_zero(self):
        return b"".join(iter(lambda: self.rfile.read(1) or b"\0", b"\0")).decode()


class ProxyServer(socketserver.ThreadingTCPServer):
    """Finds a site by its port, whatever host is asked for. `asked` lists those hosts; `login` is user:password."""

    daemon_threads = True

    def __init__(self, *sites, login=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Client)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.sites = {site.port: site.host for site in sites}
        self.login = login
        self.asked = []
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def reach(self, host, port):
        self.asked.append(host)
        return socket.create_connection((self.sites[port], port)) if port in self.sites else None

    def close(self):
        self.shutdown()
        self.server_close()
