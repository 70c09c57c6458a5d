"""The decisions in the rows of a log's tables."""

import re
from typing import NamedTuple

from afterchat.formats import adr_words, log_status, tables, words
from afterchat.formats.list_items import shortened
from afterchat.formats.log_entries import PLACEHOLDER, REASONS, Line, LogEntry, date_in

_LINK = re.compile(r"\[([^\[\]]*)\]\(([^()]*)\)")
_FILE = re.compile(r"\]\((?!\w+://)[^()#]+\.(?:md|rst|adoc)\b")
_NO_DATE = re.compile(r"YYYY|^\W*[Dd]ate\b\D*$")
_COLUMNS = {
    "id": rf"#|№|no\.?|nr\.?|number|adr(?: ?#)?|(?:(?:{adr_words.PREFIX}|record) )?id|(?:{adr_words.DECISION}) #",
    "date": rf"{adr_words.DATE}|when",
    "status": adr_words.STATUS,
    "decision": rf"(?:{adr_words.DECISION})(?: made| taken| summary| title)?|what(?: (?:was|we) decided)?",
    "topic": r"title|summary|topic|subject|area|question",
    "choice": r"choice|chosen(?: option)?|answer",
    "reason": REASONS,
    "link": r"link|file|record",
}


class Row(NamedTuple):
    id: str
    entry: LogEntry


def rows(lines: list[Line], source: list[str]) -> list[Row]:
    found = []
    for numbers in tables.found_in([line.text for line in lines]):
        found += _table(numbers, lines[numbers[0]], source)
    return found


def _table(numbers: list[int], header: Line, source: list[str]) -> list[Row]:
    names = tables.column_names(header.text)
    places: dict[str, int] = {}
    for field, pattern in _COLUMNS.items():
        for place, name in enumerate(names):
            if re.fullmatch(pattern, name, re.I):
                places.setdefault(field, place)
    has_titles = places.keys() & {"decision", "choice"} or places.keys() >= {"topic", "date"}
    has_titles = has_titles or places.keys() >= {"topic", "id", "status"}
    if not (header.may_decide and has_titles and len(places) > 1):
        return []
    found = (_row(number, tables.cells(source[number]), names, places, header.above) for number in numbers[2:])
    return [row for row in found if row]


def _row(number: int, cells: list[str], names: list[str], places: dict[str, int], above: list[str]) -> Row | None:
    given = {field: cells[place] for field, place in places.items() if place < len(cells)}
    given = {field: cell for field, cell in given.items() if not words.is_nothing(cell)}
    # A row of an index stands for a file, which is imported by itself.
    if any(_FILE.search(given.get(field, "")) for field in ("id", "link")):
        return None
    parts = [given.get(field, "") for field in ("topic", "decision", "choice")]
    if any(_LINK.fullmatch(part) and _FILE.search(part) for part in parts):
        return None
    title = ": ".join(_LINK.sub(r"\1", part) for part in parts if not PLACEHOLDER.fullmatch(part))
    # A template's row says what belongs in each cell.
    if not title or _NO_DATE.search(given.get("date", "")):
        return None
    own_id = _LINK.sub(r"\1", given.get("id", "")).strip("*`~#. ")
    is_struck = any(part.startswith("~~") and part.endswith("~~") for part in parts)
    heading = shortened(title)
    if own_id:
        heading = f"{own_id}. {heading}" if own_id.isdecimal() else f"{own_id}: {heading}"
    labels = names + [""] * (len(cells) - len(names))
    filled = [(name, cell) for name, cell in zip(labels, cells, strict=False) if cell and not words.is_nothing(cell)]
    text = "\n".join(f"- {name}: {cell}" if name else f"- {cell}" for name, cell in filled)
    status = given.get("status", "").replace("*", "").replace("`", "")
    status = status or log_status.replaced_in(cells)
    if is_struck and adr_words.standing(adr_words.words_of(status)) in (None, "accepted"):
        status = "superseded"
    return Row(own_id, LogEntry(number, number + 1, heading, text, above, date_in(given.get("date", "")), status))
