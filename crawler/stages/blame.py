"""Reports a mistake in a spider."""

import logging

from celeriac.crawler import signals
from celeriac.crawler.events import log
from celeriac.crawler.mistakes import describe
from celeriac.crawler.request import Request
from celeriac.crawler.response import Response
from celeriac.crawler.stages.run import Run


def blame(run: Run, error: BaseException, request: Request, response: Response | None = None) -> str:
    """Logs and signals the error, and returns it as one line that names the spider."""
    said = f"spider {run.spec.spider}: {describe(error)}" if run.spec.spider else describe(error)
    log("spider-error", logging.ERROR, crawl=run.crawl.name, url=request.url, error=said)
    signals.spider_error.emit(run.spider, error=error, request=request, response=response)
    return said
