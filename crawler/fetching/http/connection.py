"""A connection through pycurl. It waits with Python's `poll`, so a gevent worker goes on with its other greenlets."""

import select
from collections.abc import Mapping
from itertools import chain, repeat
from typing import Any

import pycurl

from ..endpoints import Route
from ..libcurl.connection import Result
from ..libcurl.pool import ConnectionPool

_EVENTS = {
    pycurl.POLL_IN: select.POLLIN,
    pycurl.POLL_OUT: select.POLLOUT,
    pycurl.POLL_INOUT: select.POLLIN | select.POLLOUT,
}


class Driver:
    """Runs one transfer at a time. It holds the parsed CA bundle, which is too costly to load for each connection."""

    descriptors = 2

    def __init__(self) -> None:
        self.multi = pycurl.CurlMulti()
        self._poll = poll = select.poll()
        watched: set[int] = set()

        def watch(event: int, descriptor: int, *_: object) -> None:
            if event in _EVENTS:
                watched.add(descriptor)
                poll.register(descriptor, _EVENTS[event])
            elif descriptor in watched:
                watched.remove(descriptor)
                poll.unregister(descriptor)

        self.multi.setopt(pycurl.M_SOCKETFUNCTION, watch)

    def step(self, seconds: float) -> Result | None:
        due = self.multi.timeout()
        ready = self._poll.poll(seconds * 1000 if due < 0 else min(seconds * 1000, due)) if due else []
        if self.multi.socket_action(ready[0][0] if ready else pycurl.SOCKET_TIMEOUT, 0)[1]:
            return None
        failed = self.multi.info_read()[2]
        return Result(*failed[0][1:]) if failed else Result(0)

    def close(self) -> None:
        self.multi.close()


class PycurlConnection:
    """Its socket lives in a share handle of its own, so that it can borrow any driver for each transfer."""

    descriptors = 1

    def __init__(self, route: Route, drivers: ConnectionPool[Driver]) -> None:
        self._drivers = drivers
        self._share = pycurl.CurlShare()
        for data in (pycurl.LOCK_DATA_CONNECT, pycurl.LOCK_DATA_DNS, pycurl.LOCK_DATA_SSL_SESSION):
            self._share.setopt(pycurl.SH_SHARE, data)
        self._curl = pycurl.Curl()
        self._curl.setopt(pycurl.SHARE, self._share)
        self._curl.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1)
        self._curl.setopt(pycurl.USERAGENT, "")
        if route.insecure:
            self._curl.setopt(pycurl.SSL_CIPHER_LIST, "ALL:@SECLEVEL=0")
        self._driver: Driver | None = None
        self.getinfo = self._curl.getinfo

    def start(self, options: Mapping[int, Any], idempotent: bool) -> None:
        for option, value in options.items():
            self._curl.setopt(option, value)
        # When a kept connection dies, libcurl sends the request again, although a POST may have arrived.
        answers = chain([pycurl.PREREQFUNC_OK], repeat(pycurl.PREREQFUNC_ABORT))
        self._curl.setopt(pycurl.PREREQFUNCTION, None if idempotent else lambda *_: next(answers))
        self._driver = self._drivers.take() or Driver()
        self._driver.multi.add_handle(self._curl)

    def step(self, seconds: float) -> Result | None:
        assert self._driver
        result = self._driver.step(seconds)
        if result and result.code == pycurl.E_ABORTED_BY_CALLBACK:
            return Result(pycurl.E_GOT_NOTHING, "the server closed the connection without an answer")
        return result

    def stop(self) -> None:
        if driver := self._driver:
            self._driver = None
            driver.multi.remove_handle(self._curl)
            self._drivers.put(driver)

    def close(self) -> None:
        self._curl.close()
        self._share.close()
