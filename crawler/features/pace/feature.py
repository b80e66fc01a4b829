"""Slows a domain down when it answers 429 or 503, or when it cannot bear so many requests at once."""

from ....settings.spec import Spec
from ...fetching.protocol import RenderedResponse
from ...frontier.options import domain_options
from ...frontier.tables import Tables
from ...frontier.view import CrawlView
from ...middlewares.retries import backoff
from ..base import Feature
from ..points import Fetch
from .crowding import SLOW, Crowding, is_crowded
from .decision import Answer, Memory, decide
from .rate import ALARM

PATIENCE = 2.2
"""For this many of the crawl's `breaker_cooldown`, refusals are about the pace. By default that outlasts a minute."""
FREE_TRIES = 4
"""How often a page may be refused at no cost while others are answered."""


class AdaptivePace(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.adapt

    def __init__(self, crawl: CrawlView, tables: Tables) -> None:
        super().__init__(crawl, tables)
        self._caps = {name: own.domain_concurrency for name, own in domain_options(crawl.spec).items()}

    def after_response(self, fetch: Fetch) -> None:
        if not (answer := _answer_of(fetch)):
            return
        spec, lease = self.crawl.spec, fetch.lease
        most = self._caps.get(lease.domain) or spec.domain_concurrency
        # A probe that is refused says no more than the open circuit does.
        if not (lease.probe and answer.kind == "refused"):
            fetch.report.pace = decide(lease, answer, most, PATIENCE * spec.breaker_cooldown)
        pace = fetch.report.pace
        if answer.kind == "refused":
            self._excuse(fetch, Memory.of(pace or lease.pace))
        elif pace:
            self._note_crowding(fetch, answer, Memory.of(lease.pace).crowding, Memory.of(pace).crowding)

    def _note_crowding(self, fetch: Fetch, answer: Answer, before: Crowding, after: Crowding) -> None:
        """Warns once it is known that the site cannot bear a crowd. A slow failure in one opens no circuit."""
        lease = fetch.lease
        is_in_crowd = answer.latency >= SLOW and is_crowded(answer.latency, before.alone, lease.in_flight)
        if is_in_crowd and lease.answered and fetch.report.health == "down" and not lease.probe:
            fetch.report.health = "unclear"
        if after.is_proven and not before.is_proven:
            said = f"answers took {answer.latency:.1f} s with {lease.in_flight} requests at once, and far less alone"
            self.warn_now("slowed", lease.domain, f"{said}, so fewer are sent; set a lower --domain-concurrency")

    def _excuse(self, fetch: Fetch, memory: Memory) -> None:
        """Keeps a refusal that is about the pace from counting against the origin's circuit and the page's retries."""
        rate, status, entry = memory.rate, fetch.result.status, fetch.entry
        if rate.is_outage:
            fetch.report.health = "down"  # even with a Retry-After, or a site could keep the crawl for ever
        if rate.is_outage or fetch.lease.probe:
            return
        fetch.report.health = "unclear"
        if status == 503 and rate.refusals < 2 and not rate.delay:  # so far it may be one broken page
            return
        if fetch.report.pace and entry.attempts == 1 and (rate.pressure >= ALARM or rate.refusals >= 2):
            said = f"the site answered {status}, so the crawl slowed down"
            self.warn_now("slowed", fetch.lease.domain, f"{said}; a longer --delay spares the site those requests")
        is_retried = fetch.result.ending == "again" or fetch.result.reason == "http-status"
        if is_retried and self.crawl.spec.retries and (rate.pause or entry.probes < FREE_TRIES):
            fetch.try_again(0 if rate.pause else backoff(entry.attempts))


def _answer_of(fetch: Fetch) -> Answer | None:
    """Returns what a request shows of the pace, if anything."""
    response, latency, lease = fetch.response, fetch.result.latency, fetch.lease
    if latency is None or fetch.report.hold:
        return None
    if not response:
        return Answer("timeout", latency) if fetch.error and fetch.error.reason == "timeout" else None
    if response.status in (429, 503):
        # A site that has not answered yet is more likely down, or shut to crawlers, than asked too often.
        is_about_pace = lease.answered or (response.status == 429 and fetch.entry.is_page)
        is_explicit = response.status == 429 or bool(fetch.report.quiet)
        answer = Answer("refused", latency, fetch.entry.attempts == 1, is_explicit)
        return answer if is_about_pace else None
    # A browser's time is mostly that of the worker, which draws the page.
    return Answer("answered", 0 if isinstance(response, RenderedResponse) else latency)
