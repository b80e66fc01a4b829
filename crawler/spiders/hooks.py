"""Runs a spider's hooks over one response."""

from urllib3 import HTTPHeaderDict

from ..extraction.extractor import Extractor
from ..frontier.entries import Entry
from ..parsing.media import looks_like_html
from ..request import Request
from ..response import Response
from ..spider import Spider, names_callback, overrides
from ..stages.records import Fetched
from ..urls.resolve import resolve_all
from .outputs import Outputs


def accepts(spider: Spider, request: Request, status: int, headers: HTTPHeaderDict) -> bool:
    token = names_callback.set(bool(request.callback))
    try:
        return bool(spider.check_headers(request.url, status, headers))
    finally:
        names_callback.reset(token)


def is_no_page(spider: Spider, response: Response) -> bool:
    """With no content type, a body passes the default header check, and has to show that it is HTML."""
    by_default = not response.request.callback and not overrides(spider, "check_headers")
    return by_default and not response.content_type and not looks_like_html(response.body)


def response_of(entry: Entry, page: Fetched, body: bytes) -> Response:
    response = Response(entry.request, page.status or 200, HTTPHeaderDict(page.headers), body)
    response.url = page.url or response.url
    response.depth, response.parent, response.redirected_from = entry.depth, entry.parent, entry.redirected_from
    response.fetched_at = page.fetched_at
    return response


def run_hooks(spider: Spider, records: Extractor, response: Response, yields: Outputs) -> None:
    """What the default `parse` would follow goes to `yields.urls`, which spares a Request for each link."""
    callback = response.request.callback or "parse"
    if callback != "parse" or overrides(spider, "parse"):
        yields.call(getattr(spider, callback), response)
        return
    if records.may_follow(response):
        if overrides(spider, "find_links"):
            links = yields.links(spider.find_links, response)
            yields.urls += dict.fromkeys(resolve_all(links, response.scanned.base, response.encoding))
        else:
            yields.urls += records.links_of(response)
    yields.call(spider.extract, response)
