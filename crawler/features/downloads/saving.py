"""Streams each download into the folder in the fetch stage, and makes its item in the parse stage."""

from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cached_property

import msgspec
import orjson
from urllib3 import HTTPHeaderDict

from ....settings.errors import BadInput
from ....settings.spec import Spec
from ...frontier.entries import Entry
from ...frontier.explanation import Explanation
from ...middlewares.retries import backoff
from ...parsing.media import media_type
from ...sinks.errors import OutputFailed
from ...sinks.folder import Folder
from ..base import Feature
from ..changed_only import change_of_file
from ..points import Fetch, Opening, Page
from .draft import Draft, SavedFile, path_of

DOWNLOAD = "download"
IS_HTML = "file is html"
_SAVED, _EARLIER, _UNSAVED = "saved file", "earlier file", "unsaved file"
"""Notes from the fetch stage. The first two hold a `SavedFile`, as JSON."""


def _read(note: bytes) -> SavedFile:
    return msgspec.json.decode(note, type=SavedFile)


class SavingFiles(Feature):
    kinds = (DOWNLOAD,)

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.files is not None

    @cached_property
    def _folder(self) -> Folder:
        return Folder(str(self.crawl.spec.files))

    def on_open(self, opening: Opening) -> None:
        try:
            self._folder.check_writable()
        except OutputFailed as error:
            raise BadInput(str(error)) from None

    def _name_of(self, entry: Entry) -> str:
        """Returns the URL that a file is kept under: the one first asked for, since a redirect may change each time."""
        return self.crawl.seen.canonical(entry.redirected_from or entry.request.url)

    def before_request(self, fetch: Fetch) -> None:
        if fetch.entry.kind != DOWNLOAD:
            return
        fetch.max_bytes, fetch.stream = self.crawl.spec.max_file_bytes, Draft(self._folder, fetch.entry.request.url)
        fetch.is_archived, fetch.uses_spider = False, self.crawl.scope.has_site(fetch.lease.origin)
        if not (earlier := self._earlier(fetch)):
            return
        fetch.result.notes[_EARLIER] = msgspec.json.encode(earlier)
        validators = {"If-None-Match": earlier.etag, "If-Modified-Since": earlier.modified}
        is_same_source = earlier.source == fetch.entry.request.url.partition("?")[0]
        if is_same_source and self._folder.holds(earlier.path, earlier.size, earlier.sha256):
            fetch.headers |= {name: value for name, value in validators.items() if value}
            fetch.is_done = lambda status: status == 304

    def _earlier(self, fetch: Fetch) -> SavedFile | None:
        """Returns the folder's note on the file that it last got from this URL."""
        with suppress(msgspec.DecodeError):
            return _read(self._folder.note_on(self._name_of(fetch.entry)) or b"")
        return None

    def after_response(self, fetch: Fetch) -> None:
        if not isinstance(draft := fetch.stream, Draft):
            return
        result = fetch.result
        with closing(draft):
            try:
                if draft.error:
                    raise draft.error
                if result.ending == "body":
                    self._note(fetch, self._publish(fetch, draft))
                elif result.ending == "done" and result.status == 304:
                    self._note(fetch, _read(result.notes[_EARLIER]))
                    result.ending = "body"
            except OutputFailed as error:
                result.end("failed", "not-saved", str(error))
                result.notes[_UNSAVED] = True
        result.packed_body, result.size = None, draft.size
        if result.reason == "too-large":
            result.error = f"{result.error}; --max-file-bytes sets that limit"

    def _publish(self, fetch: Fetch, draft: Draft) -> SavedFile:
        entry, headers, name = fetch.entry, HTTPHeaderDict(fetch.result.headers), self._name_of(fetch.entry)
        # A middleware, or a fetcher that cannot stream, gives the body in the response.
        if (body := fetch.result.read_body()) or not draft.file:
            draft.begin()
            draft.write(body)
        assert draft.file
        path, source = path_of(name, headers, entry.request.url if entry.chain else None), entry.request.url
        saved = SavedFile(path, draft.size, draft.digest.hexdigest(), media_type(headers), source.partition("?")[0])
        saved.etag, saved.modified = headers.get("ETag"), headers.get("Last-Modified")
        self._folder.publish(draft.file, path)
        return saved

    def _note(self, fetch: Fetch, saved: SavedFile) -> None:
        """Tells the parse stage of the file, and later crawls too if they can use that."""
        notes = fetch.result.notes
        notes[_SAVED] = msgspec.json.encode(saved)
        is_noted = fetch.result.status == 304 and notes[_SAVED] == notes.get(_EARLIER)
        if (saved.etag or saved.modified) and not is_noted:
            self._folder.set_note(self._name_of(fetch.entry), saved.path, notes[_SAVED])

    def before_batch(self, pages: Sequence[Page]) -> None:
        """Stops the crawl with an error, so that it can be resumed, if the folder takes no file at all any more."""
        if any(_UNSAVED in page.notes for page in pages):
            self._folder.check_writable()

    def before_parse(self, page: Page) -> None:
        entry = page.entry
        if _UNSAVED in page.notes and entry.tries <= self.crawl.spec.retries:
            page.ending, page.fetched.wait = "again", backoff(entry.tries)
        elif _SAVED in page.notes:
            saved = _read(page.notes[_SAVED])
            item = {
                "url": entry.redirected_from or entry.request.url,
                "parent": entry.parent,
                "path": saved.path,
                "bytes": saved.size,
                "sha256": saved.sha256,
                "content_type": saved.content_type,
                "meta": entry.request.meta,
            }
            page.items = [orjson.dumps(item)]
            page.notes[IS_HTML] = saved.content_type in ("text/html", "application/xhtml+xml")
            page.batch.stats["files_saved"] += 1
            if not self.crawl.spec.changed_only:
                return
            if change := change_of_file(page, self._name_of(entry), saved.sha256 + saved.path, self.crawl, self.tables):
                page.fields["change"] = change
            else:
                page.finish()

    def explain(self, explanation: Explanation, kind: str | None) -> Explanation:
        if kind == DOWNLOAD:
            return Explanation(explanation.url, "stored", detail="as a file")
        return explanation
