"""What the page says of each site's crawl."""

from dataclasses import dataclass

from django.db.models import Count

import celeriac

from .models import Site

# A client connects when it is first used, and is safe to share between threads and across a fork.
client = celeriac.connect()

WAITS = {
    "no-worker": "Waiting for a worker. Start one: python manage.py celeriac worker",
    "circuit": "The site is failing. Waiting to try it again",
    "retry-after": "The site asked us to wait",
}
ENDS = {"finished": "Finished", "max-pages": "Stopped at the page limit"}


@dataclass
class Progress:
    site: Site
    label: str = "No recent crawl"
    is_live: bool = False
    status: celeriac.Status | None = None

    @property
    def total(self):
        """Of the pages that are known so far."""
        return self.status.pages + self.status.queued + self.status.in_flight


def label_of(status):
    if status.error:
        return status.error
    if status.state == "stopped":
        return ENDS.get(status.reason, "Stopped")
    return "Paused" if status.state == "paused" else WAITS.get(status.waiting_on, "Crawling")


def progress_of(site):
    try:
        crawl = client.get(site.crawl_name)
        status = crawl.status()
        is_live = status.state != "stopped"
        if not is_live and not status.pages and (failures := crawl.failures(skipped=True)):
            return Progress(site, f"Nothing could be fetched: {failures[0].error or failures[0].reason}")
    except celeriac.NotFound:
        return Progress(site)
    return Progress(site, label_of(status), is_live, status)


def of_all_sites():
    sites = Site.objects.annotate(page_count=Count("pages")).order_by("-pk")
    try:
        return [progress_of(site) for site in sites]
    except celeriac.Unavailable:
        return [Progress(site, "Redis is not answering", is_live=True) for site in sites]
