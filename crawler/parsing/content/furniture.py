"""Drops what a page marks as no content: by hiding it, by its tag or role, or by the words in its class."""

import re
from functools import lru_cache

from turbohtml import Element

MAIN = "main, [role=main]"
_MAY_BE_HIDDEN = "[hidden], [style*=none i], [style*=hidden i], dialog:not([open])"
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
# A reader opens a tab with a click, and manuals keep code in them. A formula is hidden behind its own picture.
_FOLDED = "[role=tabpanel], [hidden=until-found], :has(> math), :not(dialog):has(pre)"
_FOR_SCREEN_READERS = ".sr-only, .visually-hidden, .visuallyhidden, .screen-reader-text, .skip-link"
# A button that opens something is often the question of an FAQ.
_CONTROLS = "select, textarea, button:not([aria-expanded], [aria-controls])"
_LANDMARKS = (
    "nav, aside, header, footer, search, noscript, [role=navigation], [role=banner], [role=contentinfo], "
    "[role=complementary], [role=search], [role=dialog], [role=alertdialog], [role=menu], [role=menubar]"
)
# The title of a box that is set beside the text, as docutils and DocBook write it.
_BOX_TITLE = ".sidebar-title, .topic-title, .sidebar > .titlepage"
# The list of a page's sections that its author has put in the text, as docutils writes it.
_OWN_CONTENTS = "section > nav.contents"
_NOTES = (
    "[role=note], [role^=doc-], [class*=note], [class*=tip], [class*=caution], [class*=warning], [class*=danger], "
    f"[class*=admonition], [class*=callout], :has({_BOX_TITLE}, thead)"
)
_SIGNS_OF_CONTENT = f"h1, pre, thead, tr:nth-child(3), {_BOX_TITLE}"
_BOXES = frozenset({"div", "section", "ul", "ol", "table"})
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_FURNITURE_WORDS = re.compile(
    "nav(bar|igation|header|footer)?|(main|sub)?menu|breadcrumbs?|pagination|pager|toolbar|footer|masthead|tagline|"
    "sidebar|cookies?|consent|gdpr|modal|popup|newsletter|subscribe|signup|shar(e|ing)|social|related|"
    "recommend(ed|ations)|ads?|advert(isement)?|promo|cta|comments|respond|reviews|author|byline|bio|tags|meta",
    re.IGNORECASE,
)
# A blog lists a post's tags among its classes, and these others only sound like furniture.
_TOPICS = re.compile(r"(?<=\s)(?:tag|category)-\S+|\bad[-_]hoc|(?<!\S)\S*price\S*")
_HEADED = "div[id]:has(> :is(h2, h3, h4):first-child)"
_SECTION = f":is(p, h1, {_HEADED}) ~ {_HEADED}:not(#comments, #respond, #sidebar, #footer, [id*=related])"
_MAX_NAME = 300


def size_of(element: Element) -> int:
    """Returns the number of characters in an element's text, not counting white space."""
    text = element.text
    return len(text) - text.count(" ") - text.count("\n") - text.count("\t")


def drop_hidden(body: Element) -> None:
    """Drops controls, and what is not shown. A page that is all hidden until its scripts have run is kept."""
    hidden = [each for each in body.select(_MAY_BE_HIDDEN) if _is_hidden(each)]
    half = size_of(body) / 2 if hidden else 0
    for element in hidden:
        if not ((element.matches(MAIN) or element.select_one(f"{MAIN}, h1")) and size_of(element) > half):
            element.extract()
    body.remove(f"{_CONTROLS}, {_FOR_SCREEN_READERS}")


def _is_hidden(element: Element) -> bool:
    is_hidden = (
        "hidden" in element.attrs or element.tag == "dialog" or _HIDING_STYLE.search(element.attr("style") or "")
    )
    return bool(is_hidden) and not element.matches(_FOLDED)


def drop_landmarks(body: Element) -> None:
    """Drops menus, sidebars, banners and footers, unless their tag is misused or they are part of the text."""
    half, title = size_of(body) / 2, _only_title(body)
    for element in body.select(_LANDMARKS):
        if not _is_content(element, half):
            if title and element.tag == "header" and element in title.ancestors:
                element.insert_before(title.extract())
            element.extract()


def _only_title(body: Element) -> Element | None:
    """Returns the page's one h1, unless that is a link or a picture, as the name of a site is."""
    titles = body.select("h1")
    return titles[0] if len(titles) == 1 and not titles[0].matches("a *, :has(a, img)") else None


def _is_content(landmark: Element, half: float) -> bool:
    if landmark.select_one(f"{MAIN}, pre") or landmark.matches(_OWN_CONTENTS):
        return True
    if landmark.tag not in ("header", "aside", "noscript") or landmark.attr("role") in ("navigation", "banner"):
        return False
    if landmark.tag == "header" and landmark.closest(f"{MAIN}, article, section"):
        return True
    return (landmark.tag == "aside" and landmark.matches(_NOTES)) or size_of(landmark) > half


def drop_named(root: Element) -> None:
    """Drops boxes with a class such as `cookie-bar`, unless they hold the title, code, a table or much of the text."""
    named = [box for box in root.iter_elements(_BOXES) if _is_furniture_name(_name_of(box)[:_MAX_NAME])]
    most = 0.4 * size_of(root) if named else 0
    for box in named:
        if size_of(box) < most and not box.select_one(_SIGNS_OF_CONTENT):
            box.extract()


def _name_of(box: Element) -> str:
    """A section's id is made of its heading, so only that of another bare div says what the box is for."""
    name = box.attr("class") or (box.tag == "div" and box.attr("id")) or ""
    return "" if name and not box.attr("class") and box.matches(_SECTION) else name


@lru_cache(maxsize=4096)
def _is_furniture_name(name: str) -> bool:
    return any(map(_FURNITURE_WORDS.fullmatch, _WORD.findall(_TOPICS.sub("", name))))
