"""Small PDFs, written by hand. They have no table of offsets, which readers rebuild."""

import zlib


def stream(content, entries=b""):
    packed = zlib.compress(content, 1)
    return b"<< /Length %d /Filter /FlateDecode %s >>\nstream\n%s\nendstream" % (len(packed), entries, packed)


def lines(*each):
    """Takes the size of type, the height on the page and the text of each line."""
    return b"".join(b"BT /F %d Tf 50 %d Td (%s) Tj ET\n" % (size, y, text.encode("cp1252")) for size, y, text in each)


def pdf(content, info="", link="", trailer=b"", more=()):
    """`more` are objects from number 6 on, of which the first is the page's form `/X`."""
    font = b"/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >> >>"
    links = b"/Annots [<< /Subtype /Link /Rect [0 0 9 9] /A << /S /URI /URI (%s) >> >>]" % link.encode()
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R /Lang (en-GB) >>",
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents 4 0 R %s " % links
        + b"/Resources << %s /XObject << /X 6 0 R >> >> >>" % font,
        stream(content),
        b"<< %s >>" % info.encode(),
        *more,
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % (number, each) for number, each in enumerate(objects, 1))
    return b"%%PDF-1.4\n%strailer\n<< /Root 1 0 R /Info 5 0 R %s >>\n%%%%EOF\n" % (body, trailer)


def encrypted():
    key = b"(%s)" % (b"k" * 32)
    return pdf(b"", trailer=b"/ID [(a) (a)] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O %s /U %s >>" % (key, key))


def endless():
    """Each form draws the next a hundred times."""
    form = b"/Subtype /Form /BBox [0 0 9 9] /Resources << /XObject << /X %d 0 R >> >>"
    forms = [stream(b"/X Do " * 100, form % (7 + n)) for n in range(6)]
    return pdf(b"/X Do", more=[*forms, stream(b"q Q " * 100_000, form % 99)])
