import sys
from html import escape

import pytest

from celeriac import BadInput
from celeriac.crawler.parsing import pdf as module
from celeriac.crawler.parsing.media import may_be_pdf
from celeriac.crawler.parsing.pdf import UnreadableDocument, pdf_as_html
from celeriac.crawler.response import set_document
from celeriac.testing import response
from tests.parsing.pdfs import encrypted, endless, lines, pdf, stream

FULL = "Sow Zoë's leeks early, in rows, and keep the bed"


def test_a_pdf_has_headings_paragraphs_links_and_properties():
    text = lines((24, 700, "Leeks"), (10, 660, FULL), (10, 648, "moist."), (10, 600, "<b> & c"), (10, 588, "d"))
    body = pdf(text, "/Author (The desk) /CreationDate (D:20240301080000+01'00')", "more?a=1&copy=2")
    made = response("https://shop.example/a/guide", body, headers={"Content-Type": "application/pdf"})
    with pytest.raises(BadInput, match="--documents"):
        made.content()
    set_document(made, pdf_as_html(body, 30, 1000))
    assert (made.title, made.links, made.body) == ("Leeks", ["https://shop.example/a/more?a=1&copy=2"], body)
    assert made.content(main=True) == f"Leeks\n\n{FULL} moist.\n\n<b> & c\nd"
    assert made.content("markdown").startswith(f"# Leeks\n\n{FULL}")
    said = {key: value for key, value in made.metadata.items() if value}
    assert said == {"language": "en-GB", "author": "The desk", "published": "2024-03-01T08:00:00+01:00"}


def test_wide_spacing_splits_no_sentence_and_a_large_sign_is_no_heading():
    text = lines((10, 700, FULL), (10, 678, "moist."), (10, 656, "Weed."), (30, 600, "="))
    assert pdf_as_html(pdf(text), 30, 1000).endswith(f"<p>{escape(FULL)} moist.</p><p>Weed.</p><p>=</p>")


@pytest.mark.parametrize(
    ("body", "seconds", "reason", "message"),
    [
        (b"", 30, "bad-response", "no PDF"),
        (encrypted(), 30, "bad-response", "encrypted"),
        (pdf(lines((10, 700, FULL))), 30, "too-large", "--max-bytes"),
        (endless(), 1, "timeout", "within 1 s; see --timeout"),
    ],
    ids=["empty", "encrypted", "long", "endless"],
)
def test_a_pdf_is_refused_with_its_cause(body, seconds, reason, message):
    with pytest.raises(UnreadableDocument, match=message) as raised:
        pdf_as_html(body, seconds, 10)
    assert raised.value.reason == reason


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
def test_a_pdf_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr(module, "MAX_MEMORY", 150 << 20)
    body = pdf(b"/X Do", more=[stream(b"0 0 1 1 re f " * 2_000_000, b"/Subtype /Form /BBox [0 0 9 9]")])
    with pytest.raises(UnreadableDocument, match="memory"):
        pdf_as_html(body, 60, 1000)


@pytest.mark.parametrize(
    ("kind", "url", "disposition", "expected"),
    [
        ("Application/PDF; x=y", "/a", "", True),
        ("application/octet-stream", "/a.PDF?v=1", "", True),
        ("application/octet-stream", "/get", 'attachment; filename="a.pdf"', True),
        ("application/octet-stream", "/a.pdf.zip", "", False),
        ("text/html", "/a.pdf", "", False),
    ],
)
def test_which_headers_announce_a_pdf(kind, url, disposition, expected):
    assert may_be_pdf({"Content-Type": kind, "Content-Disposition": disposition}, url) is expected
