"""Calls a spider's hooks for one response."""

import inspect
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from urllib3 import HTTPHeaderDict

from ..common.exceptions import calls_user_code
from ..common.hook_timer import timed
from ..extraction.extractor import Extractor
from ..parsing.media import looks_like_html, looks_like_pdf
from ..request import Request
from ..response import Response
from ..spider import Spider, names_callback, overrides
from ..urls.resolve import resolve_all
from .outputs import Outputs


@calls_user_code
def accepts_url(spider: Spider, url: str) -> bool:
    return bool(timed(spider.check_url, url))


@calls_user_code
def accepts_headers(spider: Spider, request: Request, status: int, headers: HTTPHeaderDict) -> bool:
    token = names_callback.set(bool(request.callback))
    try:
        if overrides(spider, "check_headers"):
            more: dict[str, Any] = {"request": request} if _takes_request(type(spider).check_headers) else {}
            return bool(timed(partial(spider.check_headers, **more), request.url, status, headers))
        return spider.check_headers(request.url, status, headers)
    finally:
        names_callback.reset(token)


@lru_cache(maxsize=256)
def _takes_request(hook: Callable[..., Any]) -> bool:
    # An earlier parameter of that name stands for the URL, the status or the headers.
    return "request" in list(inspect.signature(hook).parameters)[4:]


def error_hook(spider: Spider, request: Request, has_callback_failed: bool) -> Callable[..., Any] | None:
    """Returns the method that is to hear of a failure. As in Scrapy, an errback does not hear of its callback's."""
    if request.errback and not has_callback_failed and (errback := getattr(spider, request.errback, None)):
        return errback  # type: ignore[no-any-return]
    return spider.on_error if overrides(spider, "on_error") else None


def is_no_page(spider: Spider, response: Response) -> bool:
    """Tells whether a body with no content type, which passes the default header check, fails to look like HTML."""
    if spider._celeriac_extractor.reads_documents and looks_like_pdf(response.body):
        return False
    by_default = not response.request.callback and not overrides(spider, "check_headers")
    return by_default and not response.content_type and not looks_like_html(response.body)


def run_callback(spider: Spider, extractor: Extractor, response: Response, outputs: Outputs) -> None:
    """Collects what the spider and the rules make of a page, within the time that hooks have."""
    if type(spider) is Spider and not extractor.has_rules:
        _run_callback(spider, extractor, response, outputs)
    else:
        timed(_run_callback, spider, extractor, response, outputs)


def _run_callback(spider: Spider, extractor: Extractor, response: Response, outputs: Outputs) -> None:
    """The default `parse` is done here, to spare a Request for each link."""
    callback = response.request.callback or "parse"
    if callback != "parse" or overrides(spider, "parse"):
        outputs.call(getattr(spider, callback), response, **response.cb_kwargs)
        return
    if extractor.may_follow(response):
        if overrides(spider, "find_links"):
            links = outputs.links(spider.find_links, response)
            outputs.urls += dict.fromkeys(resolve_all(links, response.scanned.base, response.encoding))
        else:
            outputs.urls += extractor.links_of(response)
    outputs.call(spider.extract, response)
