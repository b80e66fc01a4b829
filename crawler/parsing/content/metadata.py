"""Reads what a page says about itself, in meta tags, Open Graph and JSON-LD."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from html import unescape
from typing import Any

import orjson
from turbohtml import Document

from ...urls.resolve import resolve
from ..json_text import load_json

_WRAPPING = re.compile(r"\A\s*(?:<!--|(?://|/\*)?\s*<!\[CDATA\[(?:\s*\*/)?)|(?:-->|(?://|/\*)? ?\]\]>(?: ?\*/)?|;)\Z")
_ABOUT_THE_PAGE = re.compile(r"Article|Posting|Page|Recipe|Report|Review|HowTo|Question|Course|Book")
_UNIX_TIME = re.compile(r"(1\d{9})(?:\d{3}|\.\d+)?|\d{9}")
_AUTHOR = ("author", "article:author", "dc.creator", "citation_author")
_BYLINE = "a[rel~=author], [itemprop=author], .author-name, .author, .byline"
_BY = re.compile(r"\A(?:(?:written |posted )?by\b|author:)[: ]*", re.IGNORECASE)
_PUBLISHED = (
    "article:published_time",
    "datepublished",
    "dcterms.issued",
    "dc.date.issued",
    "citation_publication_date",
)
_MODIFIED = ("article:modified_time", "datemodified", "dcterms.modified", "og:updated_time", "last-modified")


def read_metadata(page: Document, base: str, noindex: bool, header_language: str | None) -> dict[str, Any]:
    """Returns every key, with None for what the page does not say. The tree is changed."""
    meta, json_ld = _meta_tags(page), list(_json_ld(page))
    nodes = [node for each in json_ld for node in (each, *_listed(each.get("@graph"))) if isinstance(node, dict)]
    by_id = {node["@id"]: node for node in nodes if isinstance(node.get("@id"), str)}
    # An article says more about itself than the page that it stands on.
    about = [node for node in nodes if _ABOUT_THE_PAGE.search(str(node.get("@type")))]
    about.sort(key=lambda node: "Page" in str(node["@type"]))

    def tags(*names: str) -> list[str | None]:
        return [meta.get(name) for name in names]

    def data(key: str, inner: str = "name", among: list[dict[str, Any]] = about) -> list[str]:
        return next(filter(None, (list(_texts(node.get(key), inner, by_id)) for node in among)), [])

    def attribute(selector: str, name: str) -> str | None:
        return element.attr(name) if (element := page.select_one(selector)) else None

    authors = [", ".join(dict.fromkeys(data("author"))), *tags(*_AUTHOR), _byline(page)]
    languages = [attribute("html", "lang"), attribute("html", "xml:lang"), meta.get("content-language")]
    language = _first([*languages, header_language, meta.get("og:locale")])
    sites = [node for node in nodes if node.get("@type") == "WebSite"]
    return {
        "description": _first([*tags("description", "og:description", "twitter:description"), *data("description")]),
        "language": language and language.partition(",")[0].replace("_", "-"),
        "canonical": _url([attribute("link[rel~=canonical i]", "href")], base),
        "author": _first(name for name in authors if name and not name.startswith(("http://", "https://"))),
        "published": _time([*data("datePublished"), *tags(*_PUBLISHED)]) or _guess_published(page),
        "modified": _time([*data("dateModified"), *tags(*_MODIFIED)]),
        "image": _url([*tags("og:image", "og:image:url", "twitter:image"), *data("image", "url")], base),
        "site_name": _first([meta.get("og:site_name"), *data("name", among=sites), meta.get("application-name")]),
        "noindex": noindex,
        "json_ld": json_ld,
    }


def _meta_tags(page: Document) -> dict[str, str]:
    found: dict[str, str] = {}
    for tag in page.iter_elements("meta"):
        if content := (tag.attr("content") or "").strip():
            for name in filter(None, map(tag.attr, ("name", "property", "itemprop", "http-equiv"))):
                found.setdefault(name.strip().lower(), content)
    for tag in page.select("time[itemprop=dateModified][datetime]"):
        found.setdefault("datemodified", tag.attr("datetime") or "")
    return found


def _byline(page: Document) -> str | None:
    """Returns the first byline that is no more than a name."""
    names = (_BY.sub("", " ".join(each.text.split())) for each in page.select(_BYLINE)[:5])
    return next((name for name in names if 0 < len(name) <= 40 and not re.search(r"[\d|:]", name)), None)


def _json_ld(page: Document) -> Iterator[dict[str, Any]]:
    """Yields each object, and passes over a script that is broken, or too deeply nested to be stored."""
    for script in page.select("script[type*='ld+json' i]"):
        with suppress(ValueError, orjson.JSONEncodeError):
            value = load_json(_WRAPPING.sub("", script.text.strip()))
            orjson.dumps([[[[value]]]])
            yield from (each for each in _listed(value) if isinstance(each, dict))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _texts(value: Any, key: str, by_id: dict[str, dict[str, Any]]) -> Iterator[str]:
    """Reads a JSON-LD value: a text, an object that has one under `key`, a reference to that, or a list of these."""
    for each in _listed(value):
        text = (each.get(key) or by_id.get(str(each.get("@id")), {}).get(key)) if isinstance(each, dict) else each
        if isinstance(text, str) and text.strip():
            yield text if key == "url" else unescape(text).strip(", ")


def _first(texts: Iterable[str | None]) -> str | None:
    return next((" ".join(text.split()) for text in texts if text and text.strip()), None)


def _url(hrefs: Iterable[str | None], base: str) -> str | None:
    return next((url for href in hrefs if href and (url := resolve(href, base))), None)


def _time(texts: Iterable[str | None]) -> str | None:
    """Returns the first that is a day or a time, in ISO 8601. Sites write the years 1 and 1970 for none."""
    for text in filter(None, texts):
        for read in (_unix_time, date.fromisoformat, datetime.fromisoformat, parsedate_to_datetime, _leading_day):
            with suppress(ValueError, OverflowError):
                when = read(text.strip().replace("/", "-"))
                if when.year > 1 and not when.isoformat().startswith("1970-01-01"):
                    return when.isoformat()
    return None


def _unix_time(text: str) -> datetime:
    if not (found := _UNIX_TIME.fullmatch(text)):
        raise ValueError(text)
    return datetime.fromtimestamp(int(found[1] or found[0]), UTC)


def _leading_day(text: str) -> date:
    return date.fromisoformat(text[:10])


def _guess_published(page: Document) -> str | None:
    """Looks for a day in other tags, and then in the text. A menu or a footer may show today's, so those go."""
    from turbohtml.extract import DateExtraction, dates

    page.remove("nav, body > footer, [role=contentinfo], .footer, #footer, svg, style, script:not([type*=json])")
    found = dates(page.html, DateExtraction(original=True))
    return found.date if found else None
