"""What each site's card says of its crawl."""

from dataclasses import dataclass, field

from django.db.models import Count

import celeriac

from .models import Site

# A client connects when it is first used, and is safe to share between threads and across a fork.
client = celeriac.connect()

STATES = {"paused": "Paused", "stopping": "Stopping"}
WAITS = {
    "no-worker": "Waiting for a worker. Start one: python manage.py celeriac worker",
    "circuit": "The site is failing. Waiting to try it again",
    "blocked": "The site refuses us. Waiting to try it again",
    "retry-after": "The site asked us to wait",
}
ENDS = {
    "finished": "Finished",
    "max-pages": "Stopped at the page limit",
    "max-requests": "Stopped at the request limit",
}


@dataclass
class Card:
    site: Site
    label: str
    status: celeriac.Status | None = None
    failures: list[celeriac.Failure] = field(default_factory=list)

    @property
    def is_live(self):
        return self.status is not None and self.status.state != "stopped"

    @property
    def done(self):
        return self.status.pages + self.status.stats.pages_unchanged

    @property
    def total(self):
        """The number of pages that are known so far."""
        return self.done + self.status.queued + self.status.in_flight


def label_of(status):
    if status.state == "stopped":
        return status.error or ENDS.get(status.reason, "Stopped")
    return STATES.get(status.state) or WAITS.get(status.waiting_on, "Crawling")


def card_of(site):
    try:
        crawl = client.get(site.crawl_name)
        status = crawl.status()
        failures = sorted(crawl.failures(), key=lambda failure: failure.failed_at) if status.failed else []
        card = Card(site, label_of(status), status, failures)
        if status.reason == "finished" and not card.done and (left_out := failures or crawl.failures(skipped=True)):
            card.label = f"No page could be read: {left_out[0].error or left_out[0].reason}"
    except celeriac.NotFound:
        return Card(site, site.get_state_display())
    if site.state == Site.State.REQUESTED and not card.is_live:  # what Redis has is an earlier crawl
        return Card(site, site.get_state_display())
    return card


def all_cards():
    sites = Site.objects.annotate(page_count=Count("pages")).order_by("-added_at")
    try:
        return [card_of(site) for site in sites]
    except celeriac.Unavailable:
        return [
            Card(site, site.get_state_display() if site.state == Site.State.REQUESTED else "Redis is not answering")
            for site in sites
        ]
