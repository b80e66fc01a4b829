"""Scores `--main-content` and the publication day of `--extract metadata`, beside trafilatura.

    python -m benchmarks.content FOLDER [--trafilatura PYTHON]

FOLDER has `pages.jsonl.xz`, with one page on each line: `html`, `type`, `main_content` and `published`. PYTHON is an
interpreter that has trafilatura. Neither tool is told a page's URL. The rules were chosen on the even lines only.
"""

import argparse
import json
import lzma
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from statistics import mean


def celeriac_readers():
    from celeriac.testing import response

    def page(body):
        return response("https://example.org/", body, headers={"Content-Type": "text/html; charset=utf-8"})

    return lambda body: page(body).content(main=True), lambda body: page(body).metadata["published"]


def trafilatura_readers():
    from trafilatura import extract, extract_metadata

    return lambda body: extract(body.decode()), lambda body: extract_metadata(body.decode()).date


def word_f1(found, wanted):
    ours, theirs = (Counter(re.findall(r"\w+", (text or "").lower())) for text in (found, wanted))
    return 2 * (ours & theirs).total() / max(1, ours.total() + theirs.total())


def timed(read, pages):
    """Returns what `read` makes of each page, and its milliseconds of CPU for one."""
    bodies = [page["html"].encode(errors="replace") for page in pages]
    started = time.process_time()
    return [read(body) for body in bodies], (time.process_time() - started) * 1000 / len(pages)


def report(name, read_text, read_day, pages):
    (texts, text_ms), (days, day_ms) = timed(read_text, pages), timed(read_day, pages)
    scores = [word_f1(text, page["main_content"]) for text, page in zip(texts, pages, strict=True)]
    by_type = defaultdict(list)
    for page, score in zip(pages, scores, strict=True):
        by_type[page["type"]].append(score)
    right = [
        (day or "")[:10] == page["published"][:10]
        for day, page in zip(days, pages, strict=True)
        if re.match(r"\d{4}-\d\d-\d\d", page["published"] or "")
    ]
    print(f"{name}: F1 {mean(scores):.3f} (even lines {mean(scores[::2]):.3f}, odd {mean(scores[1::2]):.3f})")
    print("  " + ", ".join(f"{kind} {mean(each):.3f}" for kind, each in sorted(by_type.items())))
    print(f"  right days {mean(right):.3f} of {len(right)}")
    print(f"  CPU for a page: text {text_ms:.1f} ms, metadata {day_ms:.1f} ms", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--trafilatura", metavar="PYTHON")
    parser.add_argument("--tool", choices=("celeriac", "trafilatura"), default="celeriac", help=argparse.SUPPRESS)
    args = parser.parse_args()
    with lzma.open(f"{args.folder}/pages.jsonl.xz", "rt", encoding="utf-8") as lines:
        pages = [json.loads(line) for line in lines]
    report(args.tool, *(celeriac_readers() if args.tool == "celeriac" else trafilatura_readers()), pages)
    if args.trafilatura:
        sys.exit(subprocess.call([args.trafilatura, "-P", __file__, args.folder, "--tool", "trafilatura"]))


if __name__ == "__main__":
    main()
