"""Reads a file of seeds."""

from dataclasses import dataclass

from ...settings.errors import BadInput
from ...settings.files import file_name, read_text
from .seed import parse_seed
from .seed_table import url_cells

MAX_SEED_FILE_BYTES = 512 * 2**20


@dataclass(frozen=True)
class SeedFile:
    """The distinct URLs of a file, in order, and a message for each line that should have held one or is in doubt."""

    urls: list[str]
    problems: list[str]


def read_seeds(path: str, column: str | None = None) -> SeedFile:
    """Reads a text, CSV or TSV file, or standard input for `-`. `column` is a heading, or a number from 1."""
    name = file_name(path)
    urls: dict[str, None] = {}
    problems: list[str] = []
    for line, cell in url_cells(read_text(path, MAX_SEED_FILE_BYTES), name, problems.append, column):
        try:
            urls[parse_seed(cell)] = None
            if " " in cell.strip():
                problems.append(f"{name} line {line}: the words after the space were taken as part of the URL")
        except BadInput as error:
            problems.append(f"{name} line {line}: {error if cell else 'the URL column is empty'}")
    if not urls:
        where = f"{name}: column {column!r:.60}" if column else name
        raise BadInput(f"{where} holds no URL or host name" + (f" ({problems[0]})" if problems else ""))
    return SeedFile(list(urls), problems)
