"""Which row of a sheet is its header, and which column has the titles."""

import re
from dataclasses import dataclass

from afterchat.domain.vocabulary import quoted, some_of
from afterchat.errors import Refused
from afterchat.formats import words
from afterchat.formats.draft import is_time
from afterchat.formats.sheet_table import TOP_ROWS, Row
from afterchat.formats.words import bare

TITLE_KINDS = ("title", "summary", "task", "name", "topic")
# Of two columns that both could be the titles, the first of a pair is. Any other two leave it open.
_WINS = {("task", "name"), ("task", "topic"), ("summary", "topic")}
# Azure DevOps gives each level of its tree a column.
LEVEL_TITLE = re.compile(r"title([1-9])")
_NUMBER_OR_DATE = re.compile(r"[-+#]?\d[\d\s.,:/%TZ+-]*")
ID = re.compile(r"#?(?:[A-Za-z][A-Za-z0-9]{0,9}[-_]|[A-Z]{1,4})?\d[\d.]*")
# Far down, one known word is more likely a value or a line of prose.
_NEAR_THE_TOP = 5


@dataclass(frozen=True)
class Header:
    row: Row
    # How many of its cells are known names of columns.
    known: int
    has_title: bool
    delimiter: str = ","


def find(rows: list[Row], title: str | None) -> Header | None:
    """Find the first row with the most names of columns. `title` is the one that a person has named."""
    best = None
    for number, row in enumerate(rows[:TOP_ROWS]):
        if title and bare(title) not in map(bare, row.cells):
            continue
        above, below = rows[:number], rows[number + 1 :]
        names = {bare(cell) for cell in row.filled if _is_name(cell) or (title and bare(cell) == bare(title))}
        if len(names) <= (best.known if best else 0):
            continue
        if title or _may_be_header(row, above, below):
            best = Header(row, len(names), bool(title) or any(map(title_kind, row.filled)))
    return best


def title_kind(name: str) -> str | None:
    if LEVEL_TITLE.fullmatch(bare(name)):
        return "title"
    column = words.column_named(name)
    return column.field if column and column.field in TITLE_KINDS else None


def is_table(rows: list[Row]) -> bool:
    """Whether these rows all have one number of cells, and more than one."""
    widths = {len(row.cells) for row in rows}
    return len(rows) > 1 and len(widths) == 1 and widths != {1} and len(rows[0].filled) > 1


def _is_name(cell: str) -> bool:
    return bool(words.column_named(cell)) or is_time(bare(cell)) or bool(title_kind(cell))


def _may_be_header(row: Row, above: list[Row], below: list[Row]) -> bool:
    """Whether its known words are names, and not values such as Task, Todo or Done."""
    others = [other for other in below if other.cells != row.cells]
    names = [
        cell
        for place, cell in enumerate(row.cells)
        if _is_name(cell) and bare(cell) not in map(bare, values_at(place, others))
    ]
    sure = {bare(name) for name in names if not words.status_named(name) and words.is_ticked(name) is None}
    if len(sure) > 1:
        return True
    if len(above) >= _NEAR_THE_TOP or (above and not names):
        return False
    for place, cell in enumerate(row.cells):
        values = values_at(place, others)
        if title_kind(cell) and _are_values_like(cell, values):
            return False
        if _NUMBER_OR_DATE.fullmatch(cell) and values and _shape(cell) == _shape(values[0]) and len(cell) > 4:
            return False
    # A row as wide above it may be the real header, in words that are not known. A caption is narrower, or set apart.
    as_wide = [other for other in above if len(other.filled) >= len(row.filled)]
    if len(row.filled) == 1 and all(len(other.filled) == 1 for other in above):
        return not above or row.line > above[-1].line + 1 or title_kind(row.filled[0]) == "title"
    return not as_wide


def _shape(value: str) -> str:
    return re.sub(r"\d+", "0", value)


def _are_values_like(word: str, values: list[str]) -> bool:
    """Whether a word for titles heads a column of statuses or of types, and so is one of them."""
    alike = sum(bool(words.status_named(value) or title_kind(value)) or bare(value) == "bug" for value in values)
    return title_kind(word) != "title" and 2 * alike > len(values)


def values_at(place: int, rows: list[Row]) -> list[str]:
    return [row.cells[place] for row in rows if place < len(row.cells) and row.cells[place]]


def title_place(names: list[str], rows: list[Row]) -> int:
    """Choose the column of titles by the names and by what the columns hold, or refuse to guess."""
    kinds = {place: kind for place, name in enumerate(names) if (kind := title_kind(name))}
    places = sorted(kinds, key=lambda place: (TITLE_KINDS.index(kinds[place]), _rank(names[place])))
    values = {place: values_at(place, rows) for place in places}
    most = max(map(len, values.values()))
    places = [place for place in places if 2 * len(values[place]) > most] or places
    places = [place for place in places if not all(map(ID.fullmatch, values[place]))] or places
    if kinds[places[0]] == "title":
        return places[0]
    # People, subjects and features repeat, and titles seldom do.
    variety = {place: len(set(values[place])) for place in places}
    repeating = [place for place in places if 2 * variety[place] <= max(variety.values()) and kinds[place] != "task"]
    first, *others = [place for place in places if place not in repeating] or places
    rivals = [
        place
        for place in others
        if (kinds[first], kinds[place]) not in _WINS and bare(names[place]) not in (bare(names[first]), "content")
    ]
    if rivals:
        shown = [f"{quoted(names[place])} ({quoted(next(iter(values[place]), ''))})" for place in (first, *rivals)]
        raise Refused(f"The titles may be in the column {' or '.join(shown)}. Say which with --title-column NAME.")
    return first


def _rank(name: str) -> int:
    column = words.column_named(name)
    return column.rank if column else 0


def shown(row: Row) -> str:
    return some_of([quoted(cell) for cell in row.filled], 20)
