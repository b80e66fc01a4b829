"""Keeps the scripts, styles, fonts and images that a crawl's pages share, so that a process fetches each once."""

import re
import threading
from collections.abc import Callable, Hashable
from weakref import WeakValueDictionary

from cachetools import TTLCache

from ...request import Request
from ...response import Response
from ..deadline import Deadline

SHARED_KINDS = ("Script", "Stylesheet", "Font", "Image")
_MOST_BYTES, _LIFE = 64 << 20, 3600
_STATUSES = (200, 301, 308, 404, 410)
_MUST_ASK = re.compile(r"no-cache|max-age=0\b")


class SharedFiles:
    def __init__(self) -> None:
        self._files: TTLCache[Hashable, Response] = TTLCache(
            _MOST_BYTES, _LIFE, getsizeof=lambda response: len(response.body) + 2000
        )
        self._fetching: WeakValueDictionary[Hashable, threading.Semaphore] = WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, request: Request, fetch: Callable[[], Response], deadline: Deadline) -> Response:
        """Returns the file that is kept for the request, or else fetches it while other pages that want it wait."""
        key = request.url, request.jar
        with self._lock:
            turn = self._fetching.setdefault(key, threading.Semaphore())
        # The page that is fetching it may have more time than this one, or be held up by the gate.
        has_turn = turn.acquire(timeout=deadline.left() / 4)
        try:
            with self._lock:
                kept = self._files.get(key)
            if kept and _fits(kept, request):
                return kept
            response = fetch()
            if _may_share(response) and len(response.body) < _MOST_BYTES // 2:
                headers = response.headers.copy()
                headers.discard("Set-Cookie")  # by the next page it may be out of date
                with self._lock:
                    self._files[key] = Response(request, response.status, headers, response.body)
            return response
        finally:
            if has_turn:
                turn.release()


def _may_share(response: Response) -> bool:
    """A file that must be asked for again is shared only if it has a validator, as static files do."""
    headers = response.headers
    control = headers.get("Cache-Control", "").lower()
    is_dynamic = _MUST_ASK.search(control) and "ETag" not in headers and "Last-Modified" not in headers
    return response.status in _STATUSES and not (is_dynamic or "no-store" in control or "*" in headers.get("Vary", ""))


def _fits(kept: Response, request: Request) -> bool:
    names = ["Origin", *filter(None, map(str.strip, kept.headers.get("Vary", "").split(",")))]
    return all(kept.request.headers.get(name) == request.headers.get(name) for name in names)
