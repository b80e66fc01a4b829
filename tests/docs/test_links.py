import re
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.examples import DOCS, FENCE, ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.glob("*.md"))]


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link, as a path and an anchor."""
    written = re.findall(r'(?:\]\(|(?:src|href)=")([^\s)"]+)', re.sub(r"`[^`\n]*`", "", prose(page)))
    for link in map(urlsplit, written):
        if not link.scheme:
            yield (page.parent / unquote(link.path)).resolve() if link.path else page, link.fragment


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_link_or_anchor_is_dead(page):
    dead = [
        f"{path.relative_to(ROOT)}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not dead


def test_no_page_is_out_of_the_readmes_reach():
    reached, pending = set(), [ROOT / "README.md"]
    while pending:
        reached.add(page := pending.pop())
        pending += [path for path, _ in links(page) if path in PAGES and path not in reached]
    assert not set(PAGES) - reached
