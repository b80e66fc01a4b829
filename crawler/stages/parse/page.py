"""The way of one fetched entry through the parse stage: features, the spider, its links, and its outcome."""

from collections.abc import Callable
from typing import Any

from ...common.exceptions import is_page_error
from ...common.hook_timer import timed
from ...features.points import Page
from ...frontier.entries import Entry
from ...frontier.payloads import Result
from ...middlewares.cookies import attach_jar
from ...middlewares.retries import Retry, backoff
from ...parsing.html import TooManyLinks
from ...request import Request
from ...spiders.first_time import asking_as
from ...spiders.hooks import error_hook, run_callback
from ...spiders.outputs import Outputs, TooManyOutputs
from ..context import CrawlContext
from ..links import LinkCollector
from ..outcomes import failure_of, outcome_of, with_fields
from .redirects import find_target, queue_target


def parse_page(context: CrawlContext, page: Page, links: LinkCollector) -> Result:
    """Returns all that comes of the page. An exception fails this page alone."""
    page_id = context.seen.of_entry(page.entry).hex()
    page_id += "" if page.entry.request.unique else page.entry.head[7:12].hex()
    page_id += "" if page.entry.is_page else f"-{page.entry.kind}"  # one URL may be both a page and a download
    with asking_as(page_id, once=True):
        try:
            process_page(context, page, links)
        except BaseException as error:
            _fail_for(error, context, page)
        if page.ending != "body":
            page.items = []
        if page.ending == "failed" and page.reason != "worker-lost":
            has_callback_failed = page.fetched.ending == "body" and page.reason == "spider-error"
            if hook := error_hook(context.spider, page.entry.request, has_callback_failed):
                _call_on_error(context, page, links, hook)
    items = with_fields([(f"{page_id}-{n}", item) for n, item in enumerate(page.items)], page.fields)
    return Result(
        page.fetched.entry, outcome_of(context.seen, page), items, page.fields, list(page.writes), page.for_store
    )


def process_page(context: CrawlContext, page: Page, links: LinkCollector) -> None:
    """Runs the features and the spider over the page, and queues where it leads."""
    for before_parse in context.features.before_parse:
        before_parse(page)
    if page.ending == "redirect":
        find_target(context, page, links)
    elif page.follows_links:
        _run_spider(context, page, links)
    for after_parse in context.features.after_parse:
        after_parse(page)
    if page.ending == "redirect" and page.target:
        queue_target(context, page.entry, page.target, links)
    elif page.follows_links:
        _queue_links(page, page.response.url, links)


def _run_spider(context: CrawlContext, page: Page, links: LinkCollector) -> None:
    outputs = Outputs(context.spider)
    page.items, page.urls, page.requests = outputs.items, outputs.urls, outputs.requests
    attach_jar(page.response, context.jars, page.fetched.domain)
    try:
        run_callback(context.spider, context.extractor, page.response, outputs)
    except Exception as error:
        # The links that it has so far are kept, so that one bad page does not cut off all that lies behind it.
        if not isinstance(error, Retry | TooManyOutputs):
            _queue_links(page, page.response.url, links)
        raise


def _queue_links(page: Page, parent: str, links: LinkCollector) -> None:
    if page.urls:
        links.offer(page.entry.child(Request("", jar=page.entry.request.jar), parent), page.urls)
    for request in page.requests:
        if url := links.resolve(request.url, parent):
            links.offer(page.entry.child(request, parent), [url])
        else:
            links.drop_unfetchable(request)


def _fail_for(error: BaseException, context: CrawlContext, page: Page) -> None:
    if not is_page_error(error):
        raise error
    response = page.response if page.fetched.ending == "body" else None
    page.entry = Entry.from_bytes(page.fetched.entry)  # the spider may have changed the request's meta
    page.writes.clear()
    page.fields.clear()
    if isinstance(error, Retry) and page.entry.tries <= context.spec.retries:
        page.ending, page.fetched.wait = "again", backoff(page.entry.tries) if error.after is None else error.after
    elif isinstance(error, TooManyLinks):
        page.fail("too-large", str(error))
    else:
        page.fail(*context.report_error(error, page.entry.request, response))


def _call_on_error(context: CrawlContext, page: Page, links: LinkCollector, hook: Callable[..., Any]) -> None:
    outputs, failure = Outputs(context.spider), failure_of(page).with_request(page.entry.request)
    try:
        timed(outputs.call, hook, failure)
        page.urls, page.requests = outputs.urls, outputs.requests
        _queue_links(page, failure.url, links)
        page.items = outputs.items
    except BaseException as error:
        if not is_page_error(error):
            raise
        reason, said = context.report_error(error, page.entry.request)
        page.fail(reason, f"{said}, after the URL had failed as {failure.reason}")
