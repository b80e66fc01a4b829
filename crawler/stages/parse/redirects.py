"""Follows a redirect. Its target goes back through the frontier, like any other URL."""

from ...features.points import Page
from ...frontier.entries import Entry
from ...middlewares.redirects import redirected
from ...request import Request
from ...urls.resolve import split
from ...urls.traps import trap
from ..context import CrawlContext
from ..links import LinkCollector

MAX_REDIRECTS = 20


def find_target(context: CrawlContext, page: Page, links: LinkCollector) -> None:
    """Sets the page's `target`, and fails or skips the page if the crawl does not go there."""
    entry, url = page.entry, page.fetched.url or ""
    chain = [*entry.chain, entry.request.url]
    # Twice is allowed, since a site may send a visitor away for a cookie and then back.
    if len(chain) > MAX_REDIRECTS or chain.count(url) > 1:
        page.fail("redirect-loop", f"{len(chain)} redirects from {chain[0]} lead on to {url}")
        return
    request = redirected(entry.request, page.fetched.status or 302, url)
    page.target = Entry(request, entry.depth, entry.parent, entry.kind, chain, form=_form(context, entry, request))
    if trap(url):
        page.skip("trap", f"it redirects to {url}")
    elif entry.is_page and entry.parent is None:
        links.widen_scope(url)
    elif entry.is_page and (reason := links.refusal(url, split(url)[0], entry.depth)):
        page.skip(reason, f"it redirects to {url}")


def _form(context: CrawlContext, entry: Entry, onward: Request) -> bytes:
    """Returns the fingerprint of the form whose answer the onward request fetches, if that makes it a new request."""
    form = entry.form if onward.method == entry.request.method else context.seen.of_entry(entry)
    if not form or not entry.parent or onward.callback not in (None, "parse"):
        return form
    # Sent back to the page that holds it, `parse` would send a consent form again, with a fresh token each time.
    # A form that is sent to its own page is another matter: it turns the pages of a list.
    urls = entry.parent, entry.redirected_from or entry.request.url, onward.url
    page, action, now = map(context.seen.fingerprint, urls)
    return b"" if now == page != action else form


def queue_target(context: CrawlContext, entry: Entry, target: Entry, links: LinkCollector) -> None:
    """Queues a redirect's target. The seen set must not turn a chain away from a URL that the chain itself claimed."""
    url, fingerprint = target.request.url, context.seen.fingerprint
    is_same_request = (target.request.method, target.form) == (entry.request.method, entry.form)
    if is_same_request and url in target.chain and target.request.unique:
        links.revisit(target)
    else:
        links.add_all(target, [url], force=is_same_request and fingerprint(url) in map(fingerprint, target.chain))
