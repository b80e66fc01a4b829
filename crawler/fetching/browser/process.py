"""Starts a worker's renderer, again when it has died, and ends it."""

import contextlib
import socket
import subprocess
import sys
import threading

import psutil

from ..protocol import FetchError

READY = b"ready"

_SERVER = "celeriac.crawler.fetching.browser.server"
_START_SECONDS = 60
_STOP_SECONDS = 10


class RendererProcess:
    """The process ends when its control socket closes, so it does not outlive a worker that is killed."""

    def __init__(self, chromium: str) -> None:
        self._chromium = chromium
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def connect(self) -> socket.socket:
        """Returns a socket on which to draw one page."""
        with self._lock:
            with contextlib.suppress(OSError):
                if self._running:
                    return _open_tab(self._running[1])
            self._stop()
            try:
                return _open_tab(self._start())
            except OSError as error:
                self._stop()
                raise FetchError("connection", f"Chromium did not start: {error}") from None

    def close(self) -> None:
        with self._lock:
            self._stop()

    def _start(self) -> socket.socket:
        control, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, so that Ctrl-C lets the pages in hand finish.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", _SERVER, self._chromium],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._running = process, control
        control.settimeout(_START_SECONDS)
        if (said := control.recv(1024)) != READY:
            raise OSError(said.decode(errors="replace") or "its driver ended")
        return control

    def _stop(self) -> None:
        if self._running is None:
            return
        (process, control), self._running = self._running, None
        family: list[psutil.Process] = []
        with contextlib.suppress(psutil.Error):
            family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        control.close()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        for member in family:
            with contextlib.suppress(psutil.Error):
                member.kill()


def _open_tab(control: socket.socket) -> socket.socket:
    ours, theirs = socket.socketpair()
    with theirs, contextlib.ExitStack() as on_error:
        on_error.enter_context(ours)
        socket.send_fds(control, [b"."], [theirs.fileno()])
        # The answer shows that Chromium still lives, so that a death between pages fails none.
        if control.recv(len(READY)) != READY:
            raise ConnectionResetError("it ended at once")
        on_error.pop_all()
    return ours
