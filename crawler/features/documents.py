"""`--documents`: reads each PDF, so that the spider finds its title, links and text as it does a page's."""

from ...settings.spec import Spec
from ..common.hook_timer import timed
from ..parsing.media import looks_like_pdf, may_be_pdf
from ..parsing.pdf import UnreadableDocument, pdf_as_html
from ..response import set_document
from .base import Feature
from .points import Page


class Documents(Feature):
    in_trial = True

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.documents

    def before_parse(self, page: Page) -> None:
        if not page.is_kept:
            return
        response, spec = page.response, self.crawl.spec
        if looks_like_pdf(response.body) or may_be_pdf(response.headers, response.url):
            try:
                # Timed as a hook is, so that a slow one keeps neither a stop nor another crawl waiting.
                set_document(response, timed(pdf_as_html, response.body, spec.timeout, spec.max_bytes))
            except UnreadableDocument as error:
                page.fail(error.reason, str(error))
