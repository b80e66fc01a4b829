"""Makes each table a plain grid. With a span or a short row, it would be written as HTML instead of Markdown."""

from turbohtml import Document, Element

MAX_BLANK_CELLS = 100_000
_SPANNING = "th[colspan], td[colspan], th[rowspan], td[rowspan]"


def spread_spans(page: Document | Element) -> None:
    """Puts an empty cell in each further place that a cell takes up, so that the others keep their columns."""
    spanning, left = page.select(_SPANNING), MAX_BLANK_CELLS
    for table in dict.fromkeys(cell.closest("table") for cell in spanning):
        taken_until: dict[int, int] = {}
        for number, row in enumerate(table.select("tr") if table else ()):
            column = 0
            for cell in row.select("th, td"):
                while left and taken_until.get(column, 0) > number:
                    cell.insert_before(Element(cell.tag))
                    column, left = column + 1, left - 1
                width = min(_span(cell, "colspan"), left + 1)
                for _ in range(width - 1):
                    cell.insert_after(Element(cell.tag))
                taken_until |= dict.fromkeys(range(column, column + width), number + _span(cell, "rowspan"))
                column, left = column + width, left - width + 1
    for cell in spanning:
        for name in ("colspan", "rowspan"):
            if name in cell.attrs:
                del cell.attrs[name]


def fill_short_rows(page: Document | Element) -> None:
    """Adds empty cells to each row that has fewer than the longest of its table. No table may be inside another."""
    left = MAX_BLANK_CELLS
    for table in page.select("table"):
        widths = [(row, len(row.select("th, td"))) for row in table.select("tr")]
        longest = max((width for _, width in widths), default=0)
        for row, width in widths:
            for _ in range(min(longest - width, left)):
                row.append(Element("td"))
                left -= 1


def _span(cell: Element, name: str) -> int:
    text = (cell.attr(name) or "").strip()
    return max(1, int(text)) if text.isdecimal() and len(text) < 4 else 1
