"""These tests cover a crawl for an index: `--documents`, `--main-content` and `--extract metadata`."""

from tests.parsing.pdfs import encrypted, lines, pdf
from tests.support.sites import Answer, html


def document(title, kind="application/pdf", link="", **more):
    return Answer(
        pdf(lines((10, 700, "Sow leeks early.")), f"/Title ({title}) /Author (Desk)", link), kind=kind, **more
    )


def test_pdfs_are_pages_and_a_bad_one_fails_alone(command, site, name):
    files = {
        "/guide": document("Guide", link="/linked"),
        "/sent.pdf": document("Sent", "application/octet-stream"),
        "/locked.pdf": Answer(encrypted(), kind="application/pdf"),
        "/cut.pdf": Answer(b"%PDF-1.4 cut", kind="application/pdf"),
    }
    linked = Answer("<html lang=en><title>Linked</title><nav>Menu</nav><p>Leeks</p>")
    web = site({"/": html("Home", *files), "/linked": linked, **files})
    options = "--documents", "--main-content", "--extract", "text,html,metadata"
    records = {record["title"]: record for record in command.crawl(web.url, *options, "--name", name).records}
    assert sorted(records) == ["Guide", "Home", "Linked", "Sent"]
    guide, page = records["Guide"], records["Linked"]
    assert (guide["text"], guide["html"], guide["metadata"]["author"]) == ("Sow leeks early.", None, "Desk")
    assert (guide["content_type"], guide["bytes"]) == ("application/pdf", len(files["/guide"].body))
    assert (page["text"], page["metadata"]["language"], page["parent"]) == ("Leeks", "en", guide["url"])
    assert command.reasons(name) == {"/locked.pdf": "bad-response", "/cut.pdf": "bad-response"}


def test_a_pdf_is_no_page_unless_asked(command, site):
    web = site({"/": html("Home", "/guide.pdf"), "/guide.pdf": document("Guide")})
    assert command.crawl(web.url, "--extract", "text").titles == ["Home"]


def test_rules_read_a_pdf_as_a_page(command, site, tmp_path):
    web, spec = site({"/": document("Guide")}), tmp_path / "rules.toml"
    spec.write_text('[[rules]]\n[rules.fields]\nname = "title"\nfirst = "p"\ncrop = { regex = "Sow (\\\\w+)" }\n')
    [item] = command.crawl(web.url, "--documents", "--spec", spec).records
    assert item == {"url": web.url, "name": "Guide", "first": "Sow leeks early.", "crop": "leeks"}
