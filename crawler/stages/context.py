"""One crawl as one process has it: its spider, its features, and what is cached or kept open for it."""

import logging
import threading
from functools import partial

from ...settings.spec import Spec
from .. import signals
from ..common.exceptions import OUR_BUG, describe, is_our_bug, traceback_if_new
from ..common.hook_timer import OPENING_FACTOR, set_hook_timeout, timed
from ..common.log import log
from ..extraction.extractor import Extractor
from ..features.registry import Features
from ..fetching.cookie_file import starting_cookies
from ..fetching.protocol import Fetcher, FetcherSetup
from ..fetching.registry import BROWSERS, check_fetcher, make_fetcher
from ..frontier.grants import LookUp
from ..frontier.jars import Jars, LocalJars
from ..frontier.known import KnownLinks
from ..frontier.options import domain_options
from ..frontier.robots import BodyOf
from ..frontier.view import CrawlView
from ..middlewares.headers import CrawlHeaders
from ..middlewares.proxies import Proxies
from ..request import Request
from ..response import Response
from ..spider import Spider, initialise, overrides


class CrawlContext(CrawlView):
    """All that fetching and parsing a page needs. By itself it uses no Redis, which is how `celeriac try` has it."""

    id = name = ""
    spider: Spider

    def __init__(self, spec: Spec, grant: LookUp, robots_body: BodyOf) -> None:
        super().__init__(spec, grant, robots_body)
        check_fetcher(spec.fetcher)
        self.domains = domain_options(spec)
        self.extractor = Extractor(spec, self.agent_for)
        self.headers = CrawlHeaders(spec, grant)
        self.proxies = Proxies(spec)
        self.features = Features()
        self.starting_cookies = starting_cookies(spec.cookies)
        self.jars: Jars | LocalJars = LocalJars(self.starting_cookies)
        self.known = KnownLinks()
        self._lock = threading.Lock()
        self._fetchers: dict[tuple[str, bool], Fetcher] = {}

    def set_spider(self, spider: Spider | type[Spider], **attributes: object) -> None:
        """Makes the crawl's spider, or takes over one. It gets the `attributes` before its `__init__` runs."""
        self.spider = spider.__new__(spider) if isinstance(spider, type) else spider
        vars(self.spider).update(args=self.spec.arg, _celeriac_extractor=self.extractor, **attributes)
        self.parses_by_default = not overrides(self.spider, "parse")
        set_hook_timeout(self.spec.hook_timeout)
        if isinstance(spider, type) and overrides(spider, "__init__"):
            timed(initialise, self.spider, factor=OPENING_FACTOR)

    @property
    def plain_fetcher(self) -> str:
        """The name of the fetcher for what is no page, since a browser would wrap that in one."""
        return "http" if self.spec.fetcher in BROWSERS else self.spec.fetcher

    def fetcher(self, name: str, with_session: bool) -> Fetcher:
        """Returns this process's fetcher of that name, with or without the spider's `session`."""
        key = name, with_session and overrides(self.spider, "session")
        with self._lock:
            if key not in self._fetchers:
                setup = FetcherSetup(
                    self.guard, self.spec.ca_bundle, partial(timed, self.spider.session) if key[1] else None
                )
                self._fetchers[key] = make_fetcher(name, setup)
            return self._fetchers[key]

    def wait_at_other_gate(self, domain: str, delay: int) -> int:
        """Passes a domain's gate if that is on another shard. Returns the milliseconds to wait if it is shut, or 0."""
        return 0

    def pass_gate_again(self, domain: str, **args: int | None) -> tuple[int, int]:
        """Runs `pass_again.lua`, and returns the start that it gives, or 0, and the milliseconds to wait."""
        return 1, 0

    def report_error(self, error: BaseException, request: Request, response: Response | None = None) -> tuple[str, str]:
        """Logs an exception that costs one page, and returns the reason and the message for that page's failure."""
        if is_our_bug(error):
            reason, said = "internal-error", OUR_BUG + describe(error)
        else:
            reason, said = "spider-error", f"spider {self.spec.spider}: " * bool(self.spec.spider) + describe(error)
        log(reason, logging.ERROR, traceback_if_new(self.id, error), crawl=self.name, url=request.url, error=said)
        if reason == "spider-error":
            signals.spider_error.emit(self.spider, error=error, request=request, response=response)
        return reason, said

    def close(self) -> None:
        for fetcher in self._fetchers.values():
            fetcher.close()
