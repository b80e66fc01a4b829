"""Turns what sites do for their own scripts and styles back into plain HTML: lazy images, code and permalinks."""

import re
from itertools import islice, takewhile

from turbohtml import Comment, Document, Element, Text

from ..html import srcset_urls

_LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original", "data-lazy")
_SOURCE_SETS = ("data-srcset", "data-lazy-srcset", "srcset")
_PERMALINK_SIGNS = frozenset({"", "¶", "#", "§", "🔗", "\u200b", "\uf0c1"})
_HEADINGS = "h1, h2, h3, h4, h5, h6"
_LINE_NUMBERS = "pre .linenos, pre .lineno, pre .ln, td.linenos, td.gutter, td.rouge-gutter"
_LINES = "pre div, pre .line, pre .token-line, pre [data-line], pre > code"
_LANGUAGE = re.compile(r"(?:^|\s)(?:language-|lang-|highlight-(?:source-)?|brush:\s*|sourceCode\s+)([\w+#-]+)")
_LANGUAGE_NAME = re.compile(r"[\w+#-]{1,30}")
_NO_LANGUAGE = frozenset({"default", "none", "plain", "plaintext", "text", "undefined"})


def place_streamed_parts(page: Document) -> None:
    """Shows the parts that React sends late and hidden, such as `S:0`, in the place of their `B:0` or `P:0`."""
    parts = page.select("div[hidden][id^='S:']")
    places = {each.attr("id"): each for each in page.select("template[id]")} if parts else {}
    for part in parts:
        del part.attrs["hidden"]
        number = (part.attr("id") or "")[2:]
        if (place := places.pop(f"B:{number}", None) or places.pop(f"P:{number}", None)) is None:
            continue
        if place.attr("id") == f"B:{number}":  # up to the next comment, a notice says that the part is on its way
            for notice in list(takewhile(lambda each: not isinstance(each, Comment), place.next_siblings)):
                notice.extract()
        if part not in place.ancestors:
            place.insert_before(part.extract())


def load_lazy_images(page: Document) -> None:
    """Gives each image the source that a script would, and takes images out of `<noscript>` if they are only there."""
    for image in page.select("img"):
        source = next(filter(None, map(image.attr, _LAZY_SOURCES)), None) or image.attr("src") or ""
        if not source.strip() or source.startswith("data:"):
            sets = (image.attr(name) or "" for name in _SOURCE_SETS)
            source = next((url for each in sets for url in srcset_urls(each) if not url.startswith("data:")), "")
        if source:
            image.attrs["src"] = source
        else:
            image.extract()
    shown = {image.attr("src") for image in page.select("img:not(noscript img)")}
    for image in page.select("noscript > img:not([width='1'], [width='0'])"):
        if image.attr("src") not in shown and image.parent:
            image.parent.insert_before(image.extract())


def tidy(part: Element | Document) -> None:
    """Drops permalink signs, tooltips and line numbers, and names each code block's language for Markdown."""
    for link in part.select(f"a.headerlink, :is({_HEADINGS}, dt, caption) a[href*='#']"):
        if link.text.strip() in _PERMALINK_SIGNS and not link.select_one("img"):
            link.extract()
    for link in part.select("a[title]"):
        del link.attrs["title"]
    # In a heading, the library would write a no-break space as `&#160;`.
    for text in [each for heading in part.select(_HEADINGS) for each in heading.children if isinstance(each, Text)]:
        text.data = text.data.replace("\xa0", " ")
    part.remove(_LINE_NUMBERS)
    _end_lines(part)
    for block in part.select("pre"):
        code = block.select_one("code")
        around = [each for each in islice(block.ancestors, 7) if isinstance(each, Element)]
        language = next(filter(None, map(_language_of, [code or block, block, *around])), "")
        for element in (block, code or block):
            element.attrs["class"] = "" if language in _NO_LANGUAGE or not language else f"language-{language}"


def _end_lines(part: Element | Document) -> None:
    """Ends each line of code that only a style or a tag sets apart from the next, so that they do not run together."""
    for line_break in part.select("pre br"):
        line_break.replace_with(Text("\n"))
    for line in part.select(_LINES):
        after, text = line.next_sibling, line.text
        is_line = (line.tag != "code" or "\n" in text) and isinstance(after, Element) and after.tag == line.tag
        if is_line and not text.endswith("\n"):
            line.append(Text("\n"))
    for box in part.select("pre div"):
        box.tag = "span"


def _language_of(element: Element) -> str | None:
    if element.tag in ("body", "html", "main", "article"):  # there it is the language of the prose
        return None
    named = _LANGUAGE.search(element.attr("class") or "")
    name = element.attr("data-language") or element.attr("data-lang") or (named and named[1])
    return name.lower() if name and _LANGUAGE_NAME.fullmatch(name) else None
