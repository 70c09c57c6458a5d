"""The rows of a sheet, whatever file they came from."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from afterchat.domain import limits
from afterchat.errors import Refused
from afterchat.formats.assembly import too_many

DELIMITERS = ",;\t|"
# How far down a header may be.
TOP_ROWS = 50
_TOP_CHARS = 200_000
_END = "\ue000end"


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass
class Table:
    # Without the blank ones.
    rows: list[Row]
    # Of a workbook's sheet.
    name: str | None = None
    delimiter: str = ","
    # The lines of rows that are one merged cell.
    headings: set[int] = field(default_factory=set)


def top_of_csv(text: str, delimiter: str) -> list[Row]:
    """Read enough rows to find the header, and to see what stands below it."""
    rows = islice(_rows(text[:_TOP_CHARS], delimiter), 2 * TOP_ROWS)
    return [row for row in rows if row.cells != [_END]]


def from_csv(text: str, delimiter: str) -> Table:
    rows = list(islice(_rows(text, delimiter), limits.IMPORT_RECORDS + TOP_ROWS))
    if len(rows) == limits.IMPORT_RECORDS + TOP_ROWS:
        raise too_many()
    last = rows.pop()
    if last.cells != [_END]:
        raise Refused(f"A quote that opens in the row at line {last.line} is never closed. Close it, and import again.")
    return Table(rows, delimiter=delimiter)


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    """Yield the rows that are not blank. The last is `_END`, unless an open quote swallowed it."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.IMPORT_BYTES))
    lines = (found[0] for found in re.finditer(r".*\n|.+", text))  # A StringIO would take four bytes a character.
    reader = csv.reader(chain(lines, [_END]), delimiter=delimiter, skipinitialspace=True)
    # Excel takes a first line such as sep=; for the delimiter.
    if re.match(r'"?sep=.{0,20}\n', text):
        next(reader)
    line = reader.line_num + 1
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield Row(line, cells)
        line = reader.line_num + 1
