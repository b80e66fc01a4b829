"""A connection through curl_cffi."""

import sys
from collections.abc import Mapping
from typing import Any

from curl_cffi import Curl, CurlInfo, CurlOpt, ffi, lib
from curl_cffi.requests.impersonate import DEFAULT_CHROME

from ..libcurl.connection import Result

_GEVENT_THREADS = 1024


class ChromeConnection:
    """curl_cffi wraps libcurl's multi interface only for asyncio, so this calls the C functions."""

    # Its socket, and those by which libcurl wakes itself.
    descriptors = 4

    def __init__(self) -> None:
        self._multi, self._handle = lib.curl_multi_init(), lib.curl_easy_init()
        self._message = ffi.new("char[]", 256)
        self._curl = Curl(handle=self._handle)
        self._curl.impersonate(DEFAULT_CHROME)
        self._curl.setopt(CurlOpt.ERRORBUFFER, self._message)

    def start(self, options: Mapping[int, Any], idempotent: bool) -> None:
        for option, value in options.items():
            self._curl.setopt(CurlOpt(option), ffi.NULL if value is None else value)
        lib.curl_multi_add_handle(self._multi, self._handle)

    def step(self, seconds: float) -> Result | None:
        _call_blocking(lib.curl_multi_poll, self._multi, ffi.NULL, 0, int(min(seconds, 60) * 1000) + 1, ffi.NULL)
        count = ffi.new("int *")
        lib.curl_multi_perform(self._multi, count)
        if count[0]:
            return None
        code = lib.curl_multi_info_read(self._multi, count).data.result
        message = ffi.string(self._message) or ffi.string(lib.curl_easy_strerror(code))
        return Result(code, message.decode(errors="replace") if code else "")

    def getinfo(self, option: int) -> Any:
        return self._curl.getinfo(CurlInfo(option))

    def stop(self) -> None:
        lib.curl_multi_remove_handle(self._multi, self._handle)
        self._curl.clean_handles_and_buffers()

    def close(self) -> None:
        self._curl.close()
        lib.curl_multi_cleanup(self._multi)


def _call_blocking(function: Any, *args: Any) -> None:
    """Calls a C function that waits. Under gevent that takes a real thread, or it would stall every greenlet."""
    monkey = sys.modules.get("gevent.monkey")
    if monkey and monkey.is_module_patched("socket"):
        threads = sys.modules["gevent"].get_hub().threadpool
        # At its default of ten threads, the pool would cap the requests in flight and starve name look-ups.
        threads.maxsize = max(threads.maxsize, _GEVENT_THREADS)
        threads.apply(function, args)
    else:
        function(*args)
