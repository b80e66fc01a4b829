"""From robots.txt to sitemaps, and from sitemaps to pages. What they list is at depth 0, like a seed."""

from ..frontier.entries import Entry
from ..middlewares.retries import is_transient
from ..parsing.sitemaps import read_sitemap
from ..request import Request
from ..urls.resolve import resolve, split
from ..urls.traps import trap
from .context import CrawlContext
from .links import Intake

MAX_NESTING = 5


def is_guess(entry: Entry) -> bool:
    """Whether nobody said that the URL exists, so that its absence is no failure."""
    return entry.kind == "robots" or (entry.kind == "sitemap" and entry.parent is None)


def is_absent(entry: Entry, status: int | None) -> bool:
    """Whether a failure only shows that a guess was wrong."""
    return is_guess(entry) and not (status and is_transient(status))


def _queue(run: CrawlContext, intake: Intake, url: str, parent: str | None, nesting: int) -> None:
    entry = Entry(Request(url, meta={"nesting": nesting}), 0, parent, "sitemap")
    origin, path = split(url)
    if why := trap(url) or (nesting > MAX_NESTING and f"sitemap indexes are nested more than {MAX_NESTING} deep"):
        intake.skip(entry, "trap", why)
    elif parent and not run.scope.has_site(origin):
        intake.skip(entry, "scope", "a sitemap on a host outside the scope")
    else:
        intake.queue(entry, origin, [path])


def take_robots(run: CrawlContext, intake: Intake, entry: Entry, body: bytes) -> None:
    url = entry.request.url
    listed = [found for href in run.robots.parse(body, split(url)[0]).sitemaps if (found := resolve(href, url))]
    for sitemap in listed:
        _queue(run, intake, sitemap, url, 0)
    if not listed:
        _queue(run, intake, f"{split(entry.redirected_from or url)[0]}/sitemap.xml", None, 0)


def take_sitemap(run: CrawlContext, intake: Intake, entry: Entry, body: bytes) -> str | None:
    """Queues what can be read, and returns why the rest cannot. Past the protocol's limits it raises."""
    url, pages = entry.request.url, []
    complaints: list[str] = []
    try:
        for listed in read_sitemap(body, url, complaints.append):
            if listed.is_sitemap:
                _queue(run, intake, listed.url, url, entry.request.meta.get("nesting", 0) + 1)
            else:
                pages.append(listed.url)
    finally:
        intake.offer(Entry(Request(""), 0, url), pages)
    # Many sites answer any path with a page.
    return complaints[0] if complaints and (pages or not is_guess(entry)) else None
