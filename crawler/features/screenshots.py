"""`--extract screenshot`: saves a picture of each page in the folder of `--files`, straight from the fetch stage."""

from collections.abc import Callable
from functools import cached_property

from ...settings.spec import Spec
from ..fetching.protocol import RenderedResponse
from ..response import Response
from ..sinks.errors import OutputFailed
from ..sinks.folder import Folder, path_for
from ..urls.routes import without_route
from .base import Feature
from .points import Fetch, FetcherCall, Page

_FIELD = "screenshot"


class Screenshots(Feature):
    in_trial = True

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return _FIELD in spec.extract

    @cached_property
    def _folder(self) -> Folder:
        return Folder(self.crawl.spec.files or "")

    def around_fetcher(self, call: FetcherCall, send: Callable[[], Response]) -> Response:
        if call.entry and call.entry.is_page:
            call.terms.drawing = call.terms.drawing._replace(screenshot=True)
        return send()

    def after_response(self, fetch: Fetch) -> None:
        entry, response = fetch.entry, fetch.response
        if fetch.result.ending == "body" and isinstance(response, RenderedResponse) and response.screenshot:
            # Pages with one URL, such as a form's answers, must not overwrite each other's picture.
            which = self.crawl.seen.of_entry(entry) + (b"" if entry.request.unique else entry.head[7:12])
            path = path_for(f"{without_route(entry.request.url)}#{which.hex()}", suffix=".png")
            try:
                self._folder.save(path, response.screenshot)
            except OutputFailed as error:
                fetch.result.end("failed", "not-saved", str(error))
                return
            # The entry's notes outlast a page's being held, which those of the result do not.
            entry.notes[_FIELD] = path
            fetch.result.entry = entry.to_bytes()

    def before_parse(self, page: Page) -> None:
        path = page.entry.notes.pop(_FIELD, None)
        if page.is_kept:
            page.fields[_FIELD] = path
