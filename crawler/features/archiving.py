"""For a WARC output: puts each request and its response in the item log."""

from ...settings.secrets import redact
from ...settings.spec import Spec
from ..common.zstd import zstd
from ..fetching.protocol import RenderedResponse
from ..sinks.protocol import Exchange
from ..sinks.registry import keeps_responses
from .base import Feature
from .points import Fetch, Page

_LOGINS = ("authorization", "proxy-authorization")


class Archiving(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return keeps_responses(spec)

    def after_response(self, fetch: Fetch) -> None:
        if fetch.is_archived and fetch.sent and fetch.response:
            fetch.result.notes["sent"] = [
                (name, "***" if name.lower() in _LOGINS else redact(value))
                for name, value in fetch.sent.headers.items()
            ]
        if isinstance(fetch.response, RenderedResponse):
            served = fetch.response.served
            fetch.result.notes["served"] = served.status, list(served.headers.items()), zstd.compress(served.body, 1)

    def before_parse(self, page: Page) -> None:
        fetched, request = page.fetched, page.entry.request
        if "sent" not in page.notes or fetched.status is None:
            return
        if self.crawl.spec.assets and fetched.status == 200 and fetched.packed_body is None:
            return  # a replay might take this empty record instead of the asset's own
        status, headers, packed = page.notes.get("served") or (fetched.status, fetched.headers, fetched.packed_body)
        body = None if fetched.packed_body is None else zstd.decompress(packed or b"")
        sent = page.response.url, fetched.fetched_at, request.method, page.notes["sent"], request.body
        page.batch.exchanges.append(Exchange(*sent, status, headers, body))
