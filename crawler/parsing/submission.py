"""Encodes a filled-in form as a browser does: its method, its URL, its headers and its body."""

import hashlib
import re
from typing import NamedTuple
from urllib.parse import quote_plus

from lxml.html import HtmlElement
from urllib3 import encode_multipart_formdata
from w3lib.encoding import resolve_encoding

from ...settings.errors import BadInput
from ..urls.resolve import resolve, split
from .forms import HtmlForm, Pairs
from .html import Page, base_url

_LINE_END = re.compile(r"\r\n?|\n")


class Submission(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None


def encode_form(page: Page, form: HtmlForm, button: HtmlElement | None, pairs: Pairs, method: str | None) -> Submission:
    """A `method` overrules that of the form and its button."""

    def attribute(name: str) -> str:
        usual = form.element.get(name, "")
        return (usual if button is None else button.get(f"form{name}", usual)).strip()

    action = attribute("action")
    if (url := resolve(action or page.url, base_url(page), page.encoding)) is None:
        raise BadInput(f"the form is sent to {action!r:.80}, which is no http or https URL")
    method = (method or ("POST" if attribute("method").lower() == "post" else "GET")).upper()
    codec, headers = _codec(form, page.encoding), _provenance(page.url, url, method)
    data = [(_encoded(name, codec), _encoded(value, codec)) for name, value in pairs]
    query = "&".join(f"{quote_plus(name, '*')}={quote_plus(value, '*')}" for name, value in data)
    if method in ("GET", "HEAD"):
        return Submission(method, f"{url.partition('?')[0]}?{query}".removesuffix("?"), headers, None)
    body, kind = query.encode(), "application/x-www-form-urlencoded"
    if attribute("enctype").lower() == "text/plain":
        body, kind = b"".join(b"%b=%b\r\n" % pair for pair in data), "text/plain"
    elif attribute("enctype").lower() == "multipart/form-data":
        files, empty = form.named("file"), ("", b"", "application/octet-stream")
        parts = [(name, empty if name in files else _encoded(value, codec)) for name, value in pairs]
        # With a random boundary the seen set would never know the form again.
        body, kind = encode_multipart_formdata(parts, hashlib.blake2b(body, digest_size=16).hexdigest())
    return Submission(method, url, headers | {"Content-Type": kind}, body)


def _codec(form: HtmlForm, page_encoding: str) -> str:
    labels = form.element.get("accept-charset", "").replace(",", " ").split()
    codec = next(filter(None, map(resolve_encoding, labels)), page_encoding)
    return "utf-8" if codec.startswith(("utf", "replacement")) else codec


def _encoded(text: str, codec: str) -> bytes:
    return _LINE_END.sub("\r\n", text).encode(codec, "xmlcharrefreplace")


def _provenance(page_url: str, action: str, method: str) -> dict[str, str]:
    """Returns the Referer and Origin headers, which sites check against forgery. Another origin learns no path."""
    if (source := resolve(page_url)) is None or (source.startswith("https:") and action.startswith("http:")):
        return {}
    origin, path = split(source)
    headers = {"Referer": origin + (path if split(action)[0] == origin else "/")}
    return headers if method in ("GET", "HEAD") else headers | {"Origin": origin}
