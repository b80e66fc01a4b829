"""Gives the browser what it needs of the crawl: its actions, its cookies, and the domain's gate."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from ...settings.actions import plain_actions
from ...settings.spec import Spec
from ..fetching.registry import BROWSERS, check_browser_options
from ..frontier.page_gate import PageGate
from ..response import Response
from .base import Feature
from .points import FetcherCall, Opening


def _may_draw(spec: Spec) -> bool:
    # A spider may choose the browser for any request.
    return spec.fetcher in BROWSERS or bool(spec.spider)


class BrowserOptions(Feature):
    in_trial = True
    is_on = staticmethod(_may_draw)

    @cached_property
    def _actions(self) -> list[dict[str, Any]]:
        spec = self.crawl.spec
        return [{"wait_for": spec.wait_for}] * bool(spec.wait_for) + plain_actions(spec.actions)

    def on_open(self, opening: Opening) -> None:
        """On a shared fleet, only a worker knows the spider's options too."""
        check_browser_options(self.crawl.spec)

    def around_fetcher(self, call: FetcherCall, send: Callable[[], Response]) -> Response:
        if (call.request.fetcher or self.crawl.spec.fetcher) in BROWSERS:
            # A feature's own request, such as one for a URL that cannot exist, lacks what the actions are about.
            actions = self._actions if call.entry and call.entry.is_page else ()
            is_last_try = not call.entry or call.entry.attempts > self.crawl.spec.retries
            call.terms.drawing = call.terms.drawing._replace(actions=actions, jar=call.jar, is_last_try=is_last_try)
        return send()


class BrowserPace(Feature):
    is_on = staticmethod(_may_draw)

    def around_fetcher(self, call: FetcherCall, send: Callable[[], Response]) -> Response:
        if (call.request.fetcher or self.crawl.spec.fetcher) in BROWSERS:
            call.terms.drawing = call.terms.drawing._replace(gate=PageGate(self.tables.redis, self.crawl.spec.adapt))
        return send()
