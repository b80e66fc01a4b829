"""Notes each seed that redirects to another domain, as a lapsed one does, since that site joins the scope."""

from ...settings.spec import Spec
from ..frontier.moved_seeds import note_moved_seed
from ..urls.domains import domain_of
from ..urls.resolve import host_of
from .base import Feature
from .points import Page


class MovedSeeds(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.scope != "any"

    def after_parse(self, page: Page) -> None:
        if page.target and page.ending == "redirect" and page.entry.is_page and page.entry.parent is None:
            seed, host = page.target.chain[0], host_of(page.target.request.url)
            if domain_of(host) != domain_of(host_of(seed)):
                note_moved_seed(page.batch.writes, seed, host)
