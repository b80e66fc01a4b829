"""A redirect's target goes back through the frontier, like any other URL."""

from typing import NamedTuple

from ...frontier.entries import Entry
from ...request import Request
from ...urls.resolve import host_port, split
from ...urls.traps import trap
from ..context import CrawlContext
from ..fetch.download import copy_of
from ..links import Intake

MAX_REDIRECTS = 20


class Refused(NamedTuple):
    reason: str
    error: str


def redirected(request: Request, status: int, url: str) -> Request:
    """The request that a browser would make next."""
    after = copy_of(request)
    after.url = url
    if (status == 303 and request.method != "HEAD") or (status in (301, 302) and request.method == "POST"):
        after.method, after.body = "GET", None
    was, now = split(request.url)[0], split(url)[0]
    same_host = host_port(was)[0] == host_port(now)[0]
    keeps_headers = was == now or (same_host and (host_port(was)[1], host_port(now)[1]) == (80, 443))
    for name in list(after.headers):
        if not (after.body is not None if name.lower().startswith("content-") else keeps_headers):
            del after.headers[name]
    return after


def _refusal(run: CrawlContext, intake: Intake, entry: Entry, url: str) -> str | None:
    origin = split(url)[0]
    if trap(url):
        return "trap"
    if entry.kind == "sitemap":
        return None if run.scope.has_site(origin) else "scope"
    if entry.kind != "page":
        return "scope" if run.scope.excludes(url) else None
    if entry.parent is None:
        intake.widen_scope(url)
        return None
    return intake.refusal(url, origin, entry.depth)


def _form(run: CrawlContext, entry: Entry, onward: Request) -> bytes:
    form = entry.form if onward.method == entry.request.method else run.seen.of_entry(entry)
    if not form or not entry.parent or onward.callback not in (None, "parse"):
        return form
    # Sent back to the page that holds it, `parse` would send a consent form again, with a fresh token each time.
    # A form that is sent to its own page is another matter: it turns the pages of a list.
    page, action, now = map(
        run.seen.fingerprint, (entry.parent, entry.redirected_from or entry.request.url, onward.url)
    )
    return b"" if now == page != action else form


def follow(run: CrawlContext, intake: Intake, entry: Entry, status: int, url: str) -> Entry | Refused:
    """Queues the target of a redirect, or says why not."""
    chain = [*entry.chain, entry.request.url]
    # Twice is allowed, since a site may send a visitor away for a cookie and then back.
    if len(chain) > MAX_REDIRECTS or chain.count(url) > 1:
        return Refused("redirect-loop", f"{len(chain)} redirects from {chain[0]} lead on to {url}")
    target = Entry(redirected(entry.request, status, url), entry.depth, entry.parent, entry.kind, chain)
    target.form = _form(run, entry, target.request)
    if reason := _refusal(run, intake, entry, url):
        if reason != "scope" or not run.spec.check_links or entry.kind != "page" or run.scope.excludes(url):
            return Refused(reason, f"it redirects to {url}")
        target = Entry(Request(url), entry.depth, entry.parent, "check", chain)
    origin, path = split(url)
    # This chain has claimed its own URLs, so the seen set must not turn it away from one of them.
    is_own = run.seen.fingerprint(url) in map(run.seen.fingerprint, chain)
    is_same_request = (target.request.method, target.form) == (entry.request.method, entry.form)
    intake.queue(target, origin, [path], force=is_own and is_same_request)
    return target
