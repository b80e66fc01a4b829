"""Scores `--main-content` and the publication day of `--extract metadata`, or trafilatura in their place.

    python -m benchmarks.content --corpus FILE [--trafilatura]
    python -m benchmarks.content --manuals [--every N] [--trafilatura]

FILE is xz, with one page on each line: `html`, `type`, `main_content` and `published`. Neither tool is told a page's
URL. The manuals are Debian's python3.11-doc, postgresql-doc-15 and sqlite3-doc. `--trafilatura` needs no celeriac.
"""

import argparse
import json
import lzma
import re
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

import lxml.html

# Each manual's folder, and an XPath for the parts of its pages that are no content.
MANUALS = {
    "python3.11/html": "//*[@role='navigation' or @class='mobile-nav' or @class='footer' or @class='linenos']",
    "postgresql-doc-15/html": "//div[@class='navheader' or @class='navfooter']",
    "sqlite3": "/html/body/div[@class='nosearch'][1] | //*[contains(@style, 'display:none')]",
}
BLOCKS = {"code blocks": "//pre", "tables": "//table", "lists": "//ul | //ol | //dl", "paragraphs": "//p"}


class Celeriac:
    def __init__(self):
        from celeriac.testing import response

        headers = {"Content-Type": "text/html; charset=utf-8"}
        self.page = lambda body: response("https://example.org/", body, headers=headers)

    def text(self, body):
        return self.page(body).content(main=True)

    def markdown(self, body):
        return self.page(body).content("markdown", main=True)

    def day(self, body):
        return self.page(body).metadata["published"]


class Trafilatura:
    def __init__(self):
        import trafilatura

        self.library = trafilatura

    def text(self, body):
        return self.library.extract(body.decode())

    def markdown(self, body):
        return self.library.extract(body.decode(), output_format="markdown") or ""

    def day(self, body):
        return self.library.extract_metadata(body.decode()).date


def word_f1(found, wanted):
    ours, theirs = (Counter(re.findall(r"\w+", (text or "").lower())) for text in (found, wanted))
    return 2 * (ours & theirs).total() / max(1, ours.total() + theirs.total())


def timed(read, bodies):
    """Returns what `read` makes of each page, and its milliseconds of CPU for one."""
    started = time.process_time()
    return [read(body) for body in bodies], (time.process_time() - started) * 1000 / len(bodies)


def score_corpus(tool, file):
    with lzma.open(file, "rt", encoding="utf-8") as lines:
        pages = [json.loads(line) for line in lines]
    bodies = [page["html"].encode(errors="replace") for page in pages]
    (texts, text_ms), (days, day_ms) = timed(tool.text, bodies), timed(tool.day, bodies)
    scores = [word_f1(text, page["main_content"]) for text, page in zip(texts, pages, strict=True)]
    by_type = defaultdict(list)
    for page, score in zip(pages, scores, strict=True):
        by_type[page["type"]].append(score)
    right = [
        (day or "")[:10] == page["published"][:10]
        for day, page in zip(days, pages, strict=True)
        if re.match(r"\d{4}-\d\d-\d\d", page["published"] or "")
    ]
    print(f"F1 {mean(scores):.3f} (even lines {mean(scores[::2]):.3f}, odd {mean(scores[1::2]):.3f})")
    print("  " + ", ".join(f"{kind} {mean(each):.3f}" for kind, each in sorted(by_type.items())))
    print(f"  right days {mean(right):.3f} of {len(right)}")
    print(f"  CPU for a page: text {text_ms:.1f} ms, metadata {day_ms:.1f} ms", flush=True)


def letters(text):
    """Leaves out all that Markdown may add: marks, spaces and the numbers of a list."""
    return re.sub(r"[\W\d_]+", "", text)


def unmarked(markdown):
    """Leaves out the letters that Markdown adds: images, links' targets and titles, languages and inline tags."""
    return re.sub(r'!\[[^]]*|\]\(<?(?:http|mailto)[^\s)]*(?: ".*?")?|```\w+|</?(?:em|strong|br)>', "", markdown)


def lost_blocks(body, markdown, furniture):
    """Yields the kind of each block of the page, and the block itself unless all its letters are there, in order."""
    page = lxml.html.document_fromstring(body, lxml.html.HTMLParser(encoding="utf-8"))
    for element in page.xpath(f"{furniture} | //script | //style | //svg | //button"):
        element.drop_tree()
    found = letters(markdown), letters(unmarked(markdown))
    for kind, path in BLOCKS.items():
        for block in page.xpath(path):
            if wanted := letters(block.text_content()):
                yield kind, None if any(wanted in each for each in found) else block


def score_manuals(tool, every):
    for folder, furniture in MANUALS.items():
        files = sorted(Path("/usr/share/doc", folder).rglob("*.html"))[::every]
        bodies = [file.read_text(errors="replace").encode() for file in files]
        markdowns, ms = timed(tool.markdown, bodies)
        total, kept = Counter(), Counter()
        for body, markdown in zip(bodies, markdowns, strict=True):
            for kind, lost in lost_blocks(body, markdown, furniture):
                total[kind] += 1
                kept[kind] += lost is None
        counts = ", ".join(f"{kept[kind]} of {total[kind]} {kind}" for kind in BLOCKS)
        print(f"{folder}: {len(files)} pages, {ms:.1f} ms each; kept {counts}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    pages = parser.add_mutually_exclusive_group(required=True)
    pages.add_argument("--corpus", metavar="FILE")
    pages.add_argument("--manuals", action="store_true")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth page of a manual")
    parser.add_argument("--trafilatura", action="store_true")
    args = parser.parse_args()
    tool = Trafilatura() if args.trafilatura else Celeriac()
    if args.corpus:
        score_corpus(tool, args.corpus)
    else:
        score_manuals(tool, args.every)


if __name__ == "__main__":
    main()
