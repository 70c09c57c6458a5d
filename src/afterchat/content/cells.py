"""The cells of an Excel workbook, as text. This runs in the child process."""

import json
import operator
import re
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from afterchat.content import archives
from afterchat.content.unreadable import OverLimit, Unreadable
from afterchat.domain import limits

# A number format's parts: quoted text, an escaped character, padding, a colour or condition, and any other character.
_TOKEN = re.compile(r'"[^"]*"?|[\\_*].|\[[^\]]*\]|.', re.S)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
# openpyxl gives neither when it streams a sheet, and to load one whole takes fifty times its size.
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=[\"']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})[\"']")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>]")
_MOST_ROWS = 2 * limits.IMPORT_RECORDS


def as_text(value: object, number_format: str | None) -> str:
    """Spell a cell's value. Of its format, only what makes it a percentage is applied."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        tokens = _section_for(value, number_format or "")
        if "%" in tokens:
            return f"{100 * value:.13g}%"
        # An escaped or quoted sign is only shown, and does not multiply.
        sign = "%" if any(token[0] in '"\\' and "%" in token for token in tokens) else ""
        return f"{value:.15g}{sign}" if isinstance(value, float) else f"{value}{sign}"  # As many digits as Excel shows.
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(getattr(value, "text", value))


def _section_for(value: float, number_format: str) -> list[str]:
    """Choose the part of a format that applies: by its conditions, else for positive, negative and zero in turn."""
    if "%" not in number_format:
        return []
    sections = _sections(number_format)
    conditions = [next(filter(None, map(_CONDITION.fullmatch, tokens)), None) for tokens in sections]
    if any(conditions):
        for tokens, found in zip(sections, conditions, strict=True):
            if not found or _COMPARISONS[found[1]](value, float(found[2])):
                return tokens
        return []
    place = 0 if value > 0 else 1 if value < 0 else 2
    return sections[place] if place < len(sections) else sections[0]


@lru_cache(maxsize=1000)
def _sections(number_format: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def write(source: Path, target: Path) -> None:
    """Write every sheet's rows as JSON, for an import."""
    from openpyxl import load_workbook

    with ZipFile(source) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise Unreadable("it is another kind of document or archive")
        archives.Allowance().spend(sum(entry.file_size for entry in archive.infolist()))
    with (
        source.open("rb") as stream,
        closing(load_workbook(stream, read_only=True, data_only=True, keep_links=False)) as workbook,
    ):
        room = _Room()
        sheets = [_sheet(sheet, source, room) for sheet in workbook.worksheets]
    target.write_text(json.dumps(sheets), encoding="ascii")


class _Room:
    """What is left of an import's limits. A file's size is no bound, as a text that cells share is stored once."""

    def __init__(self) -> None:
        self.rows = _MOST_ROWS
        self.chars = limits.IMPORT_BYTES

    def spend(self, rows: int, chars: int) -> None:
        self.rows -= rows
        self.chars -= chars
        if self.rows < 0:
            raise OverLimit(f"it has far over {limits.IMPORT_RECORDS:,} rows, the limit for an import")
        if self.chars < 0:
            raise OverLimit(f"its cells hold over {limits.in_words(limits.IMPORT_BYTES)}, the limit for an import")


def _sheet(sheet: Any, source: Path, room: _Room) -> dict[str, Any]:
    from openpyxl.utils.escape import unescape

    # The size that a sheet claims is often wrong.
    sheet.reset_dimensions()
    rows: dict[int, list[str]] = {}
    # Cells that are there and have no value. A formula whose result is an empty text has the type of a text.
    blanks = set()
    for number, cells in enumerate(sheet.rows, 1):
        texts = []
        for place, cell in enumerate(cells):
            value = cell.value
            if isinstance(value, str):
                texts.append(unescape(value).replace("\r\n", "\n").strip())
            else:
                texts.append("" if value is None else as_text(value, cell.number_format))
            if value is None and cell.data_type == "n" and hasattr(cell, "row"):
                blanks.add((number, place))
        while texts and not texts[-1]:
            texts.pop()
        if texts:
            room.spend(1, len(texts) + sum(map(len, texts)))
            rows[number] = texts
    with sheet._get_source() as part:
        xml = part.read()
    headings = _spread_merged(rows, [found.decode() for found in _MERGED.findall(xml)], room)
    may_lack_results = blanks and _FORMULA.search(xml)
    return {
        "name": sheet.title,
        "is_hidden": sheet.sheet_state != "visible",
        "rows": list(rows.items()),
        "headings": headings,
        "bare_formulas": list(_formulas_among(blanks, source, sheet.title)) if may_lack_results else [],
    }


def _spread_merged(rows: dict[int, list[str]], ranges: list[str], room: _Room) -> list[int]:
    """Repeat a cell that is merged downwards in each of its rows. Return the rows that are one wide cell."""
    from openpyxl.utils import range_boundaries

    wide = {}
    # Where a cell that shares its row is merged so too, the merged cells are one wide column.
    columns = set()
    last = max(rows, default=0)
    width = max(map(len, rows.values()), default=0)
    for left, top, right, bottom in map(range_boundaries, ranges):
        first = rows.get(top, [])
        text = first[left - 1] if left <= len(first) else ""
        if not text:
            continue
        if sum(map(bool, first)) > 1:
            columns.add((left, right))
        elif right > left and 2 * (right - left + 1) > width:
            wide[top] = (left, right)
        for number in range(top + 1, min(bottom, last) + 1):
            if number in rows:
                room.spend(0, left + len(text))
                rows[number] += [""] * (left - len(rows[number]))
                rows[number][left - 1] = text
    return [number for number, span in wide.items() if span not in columns]


def _formulas_among(blanks: set[tuple[int, int]], source: Path, title: str) -> Iterator[tuple[int, int, str]]:
    from openpyxl import load_workbook

    with source.open("rb") as stream, closing(load_workbook(stream, read_only=True, keep_links=False)) as workbook:
        sheet = workbook[title]
        sheet.reset_dimensions()
        for number, cells in enumerate(sheet.rows, 1):
            for place, cell in enumerate(cells):
                if cell.data_type == "f" and (number, place) in blanks:
                    yield number, place, cell.coordinate
