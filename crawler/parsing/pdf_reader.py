"""A program that turns the PDF on its standard input into HTML. `pdf.py` runs it, and nothing imports it.

Its arguments are its limits: seconds of CPU, seconds on the clock, bytes of memory, and characters of text. It keeps
to them by itself, so it ends even if its worker has been killed. To refuse a PDF, it exits with `reason: message`.
"""

import ctypes
import re
import resource
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
# PDFium leaves a mark where it has joined a word that was hyphenated over two lines.
_NOT_TEXT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WORD = re.compile(r"[^\W\d]{2}")
_DATE = re.compile(r"(?:D:)?(\d{8})(?:(\d{6})(Z|[+-]\d\d(?:'\d\d)?)?)?")
_FULL_LINE, _LONGEST_HEADING = 40, 200
"""In characters. A shorter line than a full one was ended on purpose, as in a table, an address or code."""


class Block(NamedTuple):
    """Lines that stand together, and the height of their type."""

    lines: list[str]
    size: int


def blocks_of(page: Any) -> Iterator[Block]:
    """Yields a page's paragraphs. A gap, a new column or another size of type starts one."""
    letters = page.get_textpage()
    text, block, last_bottom, offset, end = letters.get_text_range(), Block([], 0), 0.0, 0, 0

    def box_at(position: int) -> Any:
        """Takes positions in rising order. PDFium counts them in UTF-16."""
        nonlocal offset, end
        offset, end, box = offset + len(text[end:position].encode("utf-16-le")) // 2, position, raw.FS_RECTF()
        raw.FPDFText_GetLooseCharBox(letters, raw.FPDFText_GetCharIndexFromTextIndex(letters, offset), box)
        return box

    for line in _LINE.finditer(text):
        if not (words := _NOT_TEXT.sub("", line[0]).strip()):
            continue
        first = box_at(line.start())
        size = round(first.top - first.bottom)
        # Where a sentence goes on, a gap may be only the spacing of the lines.
        goes_on = block.lines and len(block.lines[-1]) >= _FULL_LINE and words[0].islower()
        gap = (2.5 if goes_on else 1.5) * size
        if abs(size - block.size) > 0.2 * size or not -size < last_bottom - first.bottom < gap:
            yield block
            block = Block([], size)
        block.lines.append(words)
        last_bottom = box_at(line.end() - 1).bottom
    yield block


def links_of(document: Any, page: Any) -> Iterator[str]:
    position, link = ctypes.c_int(0), raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, position, ctypes.byref(link)):
        action = raw.FPDFLink_GetAction(link)
        if action and (length := raw.FPDFAction_GetURIPath(document, action, None, 0)) > 1:
            raw.FPDFAction_GetURIPath(document, action, uri := ctypes.create_string_buffer(length), length)
            yield uri.value.decode(errors="replace")


def head_of(document: Any, first_heading: str) -> Iterator[str]:
    def said(key: str) -> str:
        with suppress(UnicodeDecodeError):
            return _NOT_TEXT.sub("", document.get_metadata_value(key)).strip()
        return ""

    yield f"<title>{escape(said('Title') or first_heading)}</title>"
    tags = {"author": said("Author"), "description": said("Subject")}
    for name, key in (("datePublished", "CreationDate"), ("dateModified", "ModDate")):
        if when := _DATE.match(said(key)):
            tags[name] = when[1] + (f"T{when[2]}{when[3] or ''}".replace("'", "") if when[2] else "")
    if (length := raw.FPDFCatalog_GetLanguage(document, None, 0)) > 2:
        language = ctypes.create_string_buffer(length)
        raw.FPDFCatalog_GetLanguage(document, ctypes.cast(language, ctypes.POINTER(ctypes.c_ushort)), length)
        tags["content-language"] = language.raw[:-2].decode("utf-16-le", errors="replace")
    yield from (f'<meta name="{name}" content="{escape(value)}">' for name, value in tags.items())


def html_of(document: Any, max_characters: int) -> Iterator[str]:
    blocks: list[Block] = []
    links: list[str] = []
    for page in document:
        new_blocks, new_links = [block for block in blocks_of(page) if block.lines], list(links_of(document, page))
        page.close()
        blocks += new_blocks
        links += new_links
        max_characters -= sum(len(line) for block in new_blocks for line in block.lines) + sum(map(len, new_links))
        if max_characters < 0:
            sys.exit("too-large: the PDF's text is longer than --max-bytes")
    sizes = Counter(block.size for block in blocks for _ in block.lines)
    usual = max(sizes, key=sizes.__getitem__, default=0)
    tags = [_tag_of(block, usual) for block in blocks]
    yield from head_of(document, " ".join(blocks[0].lines) if tags and tags[0] != "p" else "")
    for block, tag in zip(blocks, tags, strict=True):
        *lines, last = block.lines
        text = "".join(escape(line) + ("<br>" if tag == "p" and len(line) < _FULL_LINE else " ") for line in lines)
        yield f"<{tag}>{text}{escape(last)}</{tag}>"
    yield from (f'<area href="{escape(link)}">' for link in links)


def _tag_of(block: Block, usual: int) -> str:
    text = " ".join(block.lines)
    if block.size <= 1.2 * usual or len(text) > _LONGEST_HEADING or not _WORD.search(text):
        return "p"
    return "h1" if block.size > 1.7 * usual else "h2"


def main(cpu_seconds: int, seconds: int, memory: int, max_characters: int) -> None:
    # Python has no handler for either signal, so they end the process even while PDFium runs.
    signal.setitimer(signal.ITIMER_PROF, min(cpu_seconds, 10**6))
    signal.alarm(min(seconds, 10**6))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS refuses it
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    try:
        html = "".join(html_of(pypdfium2.PdfDocument(sys.stdin.buffer.read()), max_characters))
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        sys.exit("bad-response: " + ("the PDF is encrypted" if is_locked else "it is no PDF, or a broken one"))
    sys.stdout.buffer.write(html.encode(errors="replace"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
