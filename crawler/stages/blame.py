"""Reports a mistake in a spider."""

import logging

from .. import signals
from ..common.exceptions import describe
from ..common.log import log
from ..request import Request
from ..response import Response
from .context import CrawlContext


def blame(run: CrawlContext, error: BaseException, request: Request, response: Response | None = None) -> str:
    """Logs and signals the error, and returns it as one line that names the spider."""
    said = f"spider {run.spec.spider}: {describe(error)}" if run.spec.spider else describe(error)
    log("spider-error", logging.ERROR, crawl=run.crawl.name, url=request.url, error=said)
    signals.spider_error.emit(run.spider, error=error, request=request, response=response)
    return said
