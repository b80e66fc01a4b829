"""Finds where the URLs of a seed file are: a whole line each, or one column of a table."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

from ...settings.errors import BadInput
from .seed import seed_url

SAMPLE_ROWS = 1000
_MAX_LINES_IN_A_ROW = 100
_MAX_ROWS_ABOVE_HEADER = 100
_DELIMITERS = "\t;,|"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
# A lone # before a delimiter heads a column of ranks, and #N/A or #REF! is a spreadsheet's failed formula.
_COMMENT = re.compile(r'\s*"?(#(?!"?[,;\t]+"?\w|N/A|NV\b|[A-Z/0]+[!?])|//\s)')
_END_COMMENT = re.compile(r"\s#(\s.*)?$")
_URL_WORDS = frozenset({"url", "uri", "seed", "link", "href", "website", "homepage"})
_HOST_WORDS = frozenset({"domain", "host", "hostname", "site", "address", "origin", "page", "web"})
_OTHER_WORDS = frozenset({"email", "mail", "image", "logo", "icon", "favicon", "thumbnail", "photo", "ip"})

Warn = Callable[[str], None]


@dataclass(frozen=True)
class _Row:
    number: int
    line: str
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class _Sample:
    """The first rows of a file under one delimiter: those that hold a seed, and the header above them."""

    delimiter: str
    header: list[str]
    rows: list[_Row]

    @property
    def width(self) -> int:
        return max([len(self.header), *(len(row.cells) for row in self.rows)])

    @property
    def split_rows(self) -> list[_Row]:
        return [row for row in self.rows if len(row.cells) > 1]

    @property
    def is_even(self) -> bool:
        return len({len(row.cells) for row in self.rows}) == 1 and bool(self.split_rows)

    @property
    def is_named(self) -> bool:
        return len(self.header) > 1 and any(_header_rank(name) > 0 for name in self.header)


def url_cells(text: str, name: str, warn: Warn, chosen: str | None = None) -> Iterator[tuple[int, str]]:
    """Yields each line number with the text that should be its seed, but no comment, header or blank row.

    `warn` is called for each choice between two likely readings. `chosen` is a column's heading or number.
    """
    lines = text.split("\n")
    if declared := _DECLARED.fullmatch(lines[0].strip(" ")):
        lines[0] = ""
    table = _sample(lines, declared[1]) if declared else _table(lines, name, warn, has_columns=bool(chosen))
    numbers = [str(number + 1) for number in range(table.width if table else 1)]
    if chosen and chosen not in numbers:
        if below := _below_heading(lines, declared[1] if declared else _DELIMITERS, chosen, name, warn):
            return below
        raise BadInput(f"{name} has no column {chosen!r:.60}; {_describe_columns(table)}")
    if table is None or not table.rows:
        return _below_titles(_whole_lines(lines))
    column = numbers.index(chosen) if chosen else _url_column(table, name)
    rows = _rows_for_column(lines, table.delimiter, column, name, warn)
    if has_header := any(map(_is_column_name, table.header)):
        for title in takewhile(lambda row: row.cells != table.header, rows):
            if seed_url(title.cell(column)):
                warn(f"{name} line {title.number}: its URL stands above the header, and was taken for part of a title")
    cells = ((row.number, row.cell(column)) for row in rows if row.cells != table.header)
    return cells if has_header else _below_titles(cells)


def _below_heading(
    lines: list[str], delimiters: str, heading: str, name: str, warn: Warn
) -> Iterator[tuple[int, str]] | None:
    """Returns the cells of the column with this heading, in any case, or None if there is no such column."""
    wanted, matches = heading.casefold().split(), []
    for delimiter in delimiters:
        rows = list(islice(_rows(lines, delimiter), SAMPLE_ROWS))
        for index, row in enumerate(rows[:_MAX_ROWS_ABOVE_HEADER]):
            if columns := [column for column, cell in enumerate(row.cells) if cell.casefold().split() == wanted]:
                # A title may repeat the heading. The header is wider, or has more URLs below it, or comes later.
                urls = sum(bool(seed_url(below.cell(columns[0]))) for below in rows[index + 1 :])
                matches.append(((urls > 0, len(row.cells), urls, index), delimiter, row, columns))
    if not matches:
        return None
    _, delimiter, header, (column, *others) = max(matches, key=lambda match: match[0])
    if others:
        raise BadInput(f"{name}: columns {column + 1} and {others[0] + 1} are both headed {heading!r}; give a number")
    if len(header.cells) == 1:
        return (cell for cell in _whole_lines(lines) if cell[0] > header.number)
    body = _rows_for_column(lines, delimiter, column, name, warn)
    return ((row.number, row.cell(column)) for row in body if row.number > header.number and row.cells != header.cells)


def _describe_columns(table: _Sample | None) -> str:
    if table is None:
        return "it is a plain list, so leave out --seed-column"
    if not table.header:
        return f"it has no header row, so give a number from 1 to {table.width}"
    return "its columns are " + ", ".join(f"{n} {cell!r:.40}" for n, cell in enumerate(table.header[:30], 1))


def _below_titles(cells: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    for number, text in cells:
        if text.lower() in _URL_WORDS:
            break
        if seed_url(text) or _is_mistyped_url(text):
            yield number, text
            break
    yield from cells


def _is_mistyped_url(text: str) -> bool:
    first_word, _, rest = text.partition(" ")
    return ":/" in first_word or (not rest and any(mark in text.rstrip(".:") for mark in ".:@"))


def _whole_lines(lines: list[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        line = line.strip()
        if not line.strip(',;"') or _COMMENT.match(line):
            continue
        if "#" in line:
            line = _END_COMMENT.sub("", line)
        if line[0] + line[-1] in ('""', "''", "<>"):
            line = line[1:-1].replace('""', '"')
        yield number, line


def _rows_for_column(lines: list[str], delimiter: str, column: int, name: str, warn: Warn) -> Iterator[_Row]:
    """Yields the rows. A comment with a URL in the column may be one, such as `#1 Plumbing`, and is if it is quoted."""
    for row in _rows(lines, delimiter, with_comments=True):
        if not _COMMENT.match(row.line) or (row.line.lstrip().startswith('"') and seed_url(row.cell(column))):
            yield row
        elif seed_url(row.cell(column)):
            warn(f"{name} line {row.number}: it was taken for a comment; to crawl it, put its first cell in quotes")


def _rows(lines: list[str], delimiter: str, with_comments: bool = False) -> Iterator[_Row]:
    start = 0
    while start < len(lines):
        line, length = lines[start], 1
        if not _COMMENT.match(line):
            cells, length = _quoted_row(lines, start, delimiter) if '"' in line else (line.split(delimiter), 1)
            if any(cells := [cell.strip() for cell in cells]):
                yield _Row(start + 1, line, cells)
        elif with_comments:
            yield _Row(start + 1, line, [cell.strip() for cell in _quoted_row([line], 0, delimiter)[0]])
        start += length


def _quoted_row(lines: list[str], start: int, delimiter: str) -> tuple[list[str], int]:
    following = (lines[index] + "\n" for index in range(start, min(start + _MAX_LINES_IN_A_ROW, len(lines))))
    reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        # One reader over the whole file would take every row after an unclosed quote for a single cell.
        return [cell.strip().strip('"') for cell in lines[start].split(delimiter)], 1


def _sample(lines: list[str], delimiter: str) -> _Sample:
    header: list[str] = []
    rows: list[_Row] = []
    for row in islice(_rows(lines, delimiter), SAMPLE_ROWS):
        if any(map(seed_url, row.cells)):
            rows.append(row)
        elif len(rows) < 2 and any(_is_column_name(cell) for cell in row.cells):
            # What came before was a title, which may well name the site that the list is from.
            if not rows or (not header and len(row.cells) > 1):
                header, rows = row.cells, []
        elif not rows and not any(map(_is_column_name, header)):
            header = row.cells
    return _Sample(delimiter, header, rows)


def _table(lines: list[str], name: str, warn: Warn, has_columns: bool) -> _Sample | None:
    """Reads the file as a table, or returns None for a plain list, whose URLs may hold commas and semicolons.

    `has_columns` says that the user named a column, which settles the doubt if all rows are equally wide.
    """
    samples = [_sample(lines, delimiter) for delimiter in _DELIMITERS]
    if tables := [sample for sample in samples if _is_surely_table(sample)]:
        return max(tables, key=lambda table: (table.is_named, len(table.split_rows), not _splits_parameters(table)))
    doubtful = [s for s in samples if not _splits_parameters(s) and not any(map(_is_column_name, s.header))]
    if has_columns:
        return next((sample for sample in doubtful if sample.is_even), None)
    if not doubtful or name.lower().endswith(".txt"):
        return None
    sample = max(doubtful, key=lambda sample: (sample.is_even, len(sample.split_rows)))
    mark, is_csv = sample.delimiter, name.lower().endswith((".csv", ".tsv"))
    place = f"{name} line {sample.split_rows[0].number}"
    doubt = f"{place}: the {mark!r} could be part of a URL or the end of a cell"
    cure = f"add a first line that says 'url' for a plain list, or 'sep={mark}' for a table"
    if sample.is_even and is_csv:
        warn(f"{doubt}, and was taken as the end of a cell; {cure}")
        return sample
    if sample.is_even and len(sample.rows) > 1:
        raise BadInput(f"{doubt}; {cure}")
    warn(f"{doubt}, and was taken as part of the URL; {cure}")
    return None


def _is_surely_table(sample: _Sample) -> bool:
    if not sample.split_rows:
        return False
    if sample.is_named or sample.delimiter == "\t":
        return True
    if sample.is_even and len(sample.header) == len(sample.rows[0].cells):
        return True
    unlike_urls = sum(not _could_be_one_url(row) for row in sample.split_rows)
    return unlike_urls > (0 if sample.is_even else len(sample.rows) / 2)


def _could_be_one_url(row: _Row) -> bool:
    line = _END_COMMENT.sub("", row.line).strip()
    if re.search(r'[\s"]|/[,;|]|[,;|]https?://', line) or not row.cells[-1]:
        return False
    return seed_url(line) is not None


def _splits_parameters(sample: _Sample) -> bool:
    """Whether the delimiter is more likely that of `;jsessionid=1`."""
    return all(re.match(r"\w+=", row.cells[1]) for row in sample.split_rows)


def _url_column(table: _Sample, name: str) -> int:
    seeds = [(column, cell) for row in table.rows for column, cell in enumerate(row.cells) if seed_url(cell)]
    counts = Counter(column for column, _ in seeds)
    in_full = Counter(column for column, cell in seeds if "://" in cell)
    names = dict(enumerate(table.header))

    def merit(column: int) -> tuple[int, bool, bool, bool]:
        title = names.get(column, "")
        is_filled = counts[column] * 2 > max(counts.values())
        rank = _header_rank(title)
        return (
            rank if is_filled or rank > 1 else 0,
            is_filled,
            in_full[column] * 2 >= counts[column],
            _is_column_name(title),
        )

    best = max(map(merit, counts))
    first, *others = sorted(column for column in counts if merit(column) == best)
    if others:
        both = " and ".join(f"{c + 1} ({names[c]!r:.40})" if names.get(c) else str(c + 1) for c in (first, others[0]))
        raise BadInput(f"{name}: columns {both} both hold URLs; choose one with --seed-column NAME or NUMBER")
    return first


def _words(name: str) -> list[str]:
    return [word.removesuffix("s") if word != "address" else word for word in re.findall(r"[^\W_]+", name.lower())]


def _is_column_name(name: str) -> bool:
    words = _words(name)
    return len(words) == 1 and words[0] in _URL_WORDS | _HOST_WORDS


def _header_rank(name: str) -> int:
    """Rates how surely a header names the column to crawl: `URL`, then `Website`, then `Page URL` or `Domain`."""
    words = _words(name)
    if _OTHER_WORDS.intersection(words):
        return -1
    if len(words) == 1 and words[0] in _URL_WORDS:
        return 3 if words[0] in ("url", "seed") else 2
    return int(not (_URL_WORDS | _HOST_WORDS).isdisjoint(words))
