"""Signals. Attach a receiver with `@signal.connect`; it takes `(sender, **kwargs)` and runs in the worker.

The sender is the spider, or for the two engine signals the worker's name. A receiver that raises is logged, and
harms nothing else. One that takes longer than `--hook-timeout` fails the page that is being worked on, if there is one.
"""

import inspect
import logging
from collections.abc import Callable
from typing import Any, TypeVar

import blinker

from ..settings.errors import BadInput
from .common.exceptions import describe, is_page_error, traceback_if_new
from .common.hook_timer import HookTimeout, timed
from .common.log import log

__all__ = [
    "engine_started",
    "engine_stopped",
    "item_dropped",
    "item_error",
    "item_scraped",
    "request_dropped",
    "request_error",
    "request_scheduled",
    "response_received",
    "spider_closed",
    "spider_error",
    "spider_idle",
    "spider_opened",
]

_Receiver = TypeVar("_Receiver", bound=Callable[..., Any])


class _Signal(blinker.NamedSignal):
    fails_page = False
    """Whether `emit` raises HookTimeout for a receiver that is late, instead of logging that."""

    def connect(self, receiver: _Receiver, sender: Any = blinker.ANY, weak: bool = False) -> _Receiver:
        """With a spider's class as `sender`, the receiver hears that spider alone.

        Unlike blinker, it holds on to the receiver, so that a lambda or a nested function stays connected.
        """
        kinds = [parameter.kind for parameter in inspect.signature(receiver).parameters.values()]
        # Without **kwargs, a receiver would break on the day that a signal gains an argument.
        if inspect.Parameter.VAR_KEYWORD not in kinds or inspect.iscoroutinefunction(receiver):
            raise BadInput(f"a receiver of {self.name} is a plain function that takes (sender, **kwargs)")
        return super().connect(receiver, sender, weak)

    def emit(self, sender: Any, **kwargs: Any) -> None:
        if not self.receivers:
            return
        senders = (sender, *type(sender).__mro__)
        for receiver in {id(each): each for one in senders for each in self.receivers_for(one)}.values():
            try:
                timed(self._call, receiver, sender, kwargs)
            except HookTimeout as error:
                if self.fails_page:
                    raise
                self._log(error)

    def _call(self, receiver: Callable[..., Any], sender: Any, kwargs: dict[str, Any]) -> None:
        try:
            receiver(sender, **kwargs)
        except BaseException as error:
            if not isinstance(error, Exception) and not is_page_error(error):
                raise
            self._log(error)

    def _log(self, error: BaseException) -> None:
        log("receiver-failed", logging.ERROR, traceback_if_new("", error), signal=self.name, error=describe(error))


engine_started = _Signal("engine_started", "A worker is ready.")
engine_stopped = _Signal("engine_stopped", "A worker is ending.")
spider_opened = _Signal("spider_opened", "A crawl has opened.")
spider_idle = _Signal("spider_idle", "Nothing is left to fetch. `sender.crawl.add(...)` keeps the crawl going.")
spider_closed = _Signal("spider_closed", "A crawl has closed: `reason`.")
spider_error = _Signal("spider_error", "The spider raised on a page: `error`, `request`, and `response` or None.")
request_scheduled = _Signal("request_scheduled", "A request was queued: `request`.")
request_dropped = _Signal("request_dropped", "A request was turned away: `request`, `reason`.")
request_error = _Signal("request_error", "A request got no usable response: `request`, `error`, `reason`.")
response_received = _Signal("response_received", "A response came, whatever its status: `request`, `response`.")
item_scraped = _Signal("item_scraped", "An item was committed: `item`.")
item_dropped = _Signal("item_dropped", "A pipeline dropped an item: `item`, and the pipeline's name as `reason`.")
item_error = _Signal("item_error", "A pipeline raised: `item`, `error`.")

request_error.fails_page = response_received.fails_page = True
