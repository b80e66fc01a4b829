"""Name look-ups that end at a request's deadline."""

import socket
import threading
from concurrent.futures import Future
from time import monotonic

from .deadline import Deadline
from .endpoints import Origin, Proxy
from .failures import one_line, private_address
from .guard import Guard, parse_address
from .protocol import FetchError

_REMEMBER_SECONDS = 60
_REMEMBER_NAMES = 4096


class Resolver:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._lock = threading.Lock()
        self._answers: dict[str, tuple[float, Future[list[str]]]] = {}

    def allowed(self, origin: Origin, deadline: Deadline) -> list[str]:
        """The addresses that the guard allows. Connect to these, not to the name: a second answer could differ."""
        addresses = self._resolve(origin.host, deadline)
        if allowed := [address for address in addresses if self._guard.allows(address, origin.host, origin.port)]:
            return allowed
        raise private_address(origin.host, addresses[0])

    def check_written(self, origin: Origin) -> None:
        """Refuses a host that a proxy will look up, if its very name shows it to be private."""
        if not self._guard.allows_written(origin.host, origin.port):
            raise private_address(origin.host)

    def proxy_addresses(self, proxy: Proxy, deadline: Deadline) -> list[str]:
        """The addresses of a proxy, which may be private."""
        try:
            return self._resolve(proxy.host, deadline)
        except FetchError as error:
            raise proxy.error(str(error)) from error

    def _resolve(self, host: str, deadline: Deadline) -> list[str]:
        if (literal := parse_address(host)) is not None:
            return [str(literal)]
        try:
            return self._answer(host).result(deadline.left())
        except TimeoutError:
            raise deadline.error() from None
        except (OSError, ValueError) as error:
            raise FetchError("dns", f"cannot look up {host}: {one_line(error)}") from error

    def _answer(self, host: str) -> Future[list[str]]:
        with self._lock:
            expires, answer = self._answers.pop(host, (0, None))
            if answer is None or expires < monotonic() or (answer.done() and answer.exception()):
                expires, answer = monotonic() + _REMEMBER_SECONDS, Future()
                # getaddrinfo has no time-out. In a pool of threads, dead name servers would hold up other domains.
                threading.Thread(target=_look_up, args=(host, answer), name="celeriac-dns", daemon=True).start()
            self._answers[host] = expires, answer
            if len(self._answers) > _REMEMBER_NAMES:
                del self._answers[next(iter(self._answers))]
            return answer


def _look_up(host: str, answer: Future[list[str]]) -> None:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except Exception as error:
        answer.set_exception(error)
    else:
        answer.set_result(list(dict.fromkeys(str(entry[4][0]) for entry in found)))
