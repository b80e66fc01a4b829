"""The shop's pages. It has what real sites have: a redirect, a dead link, robots.txt, a sitemap and a JSON API."""

import json
from typing import NamedTuple

# fmt: off
_ROOTS = {
    "Beetroot": 1.20, "Carrot": 0.80, "Cassava": 2.40, "Celeriac": 1.90, "Daikon": 1.60, "Ginger": 3.10,
    "Horseradish": 3.50, "Kohlrabi": 1.40, "Parsnip": 1.10, "Potato": 0.70, "Radish": 0.90, "Salsify": 2.80,
    "Swede": 0.95, "Taro": 2.60, "Turnip": 0.85,
}
# fmt: on
_ON_A_PAGE = 5


class Page(NamedTuple):
    body: str
    kind: str = "text/html; charset=utf-8"
    location: str | None = None


def _html(title: str, main: str) -> Page:
    return Page(
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>{title}</title></head><body>\n'
        '<nav><a href="/">Home</a> <a href="/catalog">Catalog</a> <a href="/about">About</a> '
        f'<a href="/basket">Basket</a></nav>\n<main><h1>{title}</h1>\n{main}\n</main></body></html>\n'
    )


def _catalog_path(number: int) -> str:
    return "/catalog/" if number == 1 else f"/catalog/?page={number}"


def _catalog() -> dict[str, Page]:
    names, pages = list(_ROOTS), {}
    last = len(names) // _ON_A_PAGE
    for number in range(1, last + 1):
        cards = [
            f'<div class="product"><h2>{name}</h2><span class="price">£{_ROOTS[name]:.2f}</span> '
            f'<a href="/roots/{name.lower()}">Details</a></div>'
            for name in names[(number - 1) * _ON_A_PAGE : number * _ON_A_PAGE]
        ]
        onward = [f'<a rel="next" href="{_catalog_path(number + 1)}">Next</a>'] * (number < last)
        pages[_catalog_path(number)] = _html(f"Catalog, page {number}", "\n".join(cards + onward))
    return pages


def pages(origin: str) -> dict[str, Page]:
    """By path."""
    linked = {
        "/": _html("The Root Cellar", "<p>We sell what grows underground.</p>"),
        "/about": _html("About", '<p>Read our <a href="/recipes">recipes</a>.</p>'),
        **_catalog(),
    }
    for name, price in _ROOTS.items():
        about = f'<p>{name}, dug this week. <span class="price">£{price:.2f}</span> a kilo.</p>'
        linked[f"/roots/{name.lower()}"] = _html(name, about)
    listed = "".join(f"<url><loc>{origin}{path}</loc></url>" for path in [*linked, "/winter"])
    return linked | {
        "/catalog": Page("", location="/catalog/"),
        "/basket": _html("Basket", "<p>Empty.</p>"),
        "/winter": _html("Winter offers", "<p>Only the sitemap leads here.</p>"),
        "/api/roots": Page(
            json.dumps([{"name": name, "price": price} for name, price in _ROOTS.items()]), "application/json"
        ),
        "/robots.txt": Page(f"User-agent: *\nDisallow: /basket\n\nSitemap: {origin}/sitemap.xml\n", "text/plain"),
        "/sitemap.xml": Page(
            f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{listed}</urlset>', "application/xml"
        ),
    }
