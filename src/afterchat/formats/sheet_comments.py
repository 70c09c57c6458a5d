"""The comments in a sheet's cells."""

import json
import re

from afterchat.formats.dates import DateReader
from afterchat.formats.draft import Draft
from afterchat.formats.sheet_columns import Columns

# Jira's date;account;text.
_SIGNED = re.compile(r"([^;\n]{6,50});([^;\n]{0,128});(.*)", re.S)
_ID_COLUMN = re.compile(r"(?<![a-z])id(?![a-z])", re.I)


class Comments:
    def __init__(self, columns: Columns) -> None:
        self.keys = columns["comments"].split()
        self.people = _people(columns) if self.keys else {}
        self.readers = [DateReader([], order, columns.language) for order in ("dmy", "mdy")]

    def read(self, draft: Draft) -> None:
        for key in self.keys:
            # Some tools give only the number of comments.
            if draft.peek(key).isdigit():
                continue
            for cell in draft.many(key, r"\Z"):
                draft.raw_comments += _listed(cell) or [self._signed(cell)]
            draft.drop(key)

    def _signed(self, cell: str) -> tuple[str, str, str]:
        found = _SIGNED.fullmatch(cell)
        if not found or not any(reader.read("comment", found[1], "") for reader in self.readers):
            return cell, "", ""
        return found[3].strip(), self.people.get(found[2], found[2]), found[1]


def _listed(cell: str) -> list[tuple[str, str, str]]:
    """Read ClickUp's list of comments in JSON."""
    if not cell.startswith("[{"):
        return []
    try:
        items = json.loads(cell)
    except (ValueError, RecursionError):
        return []
    if not all(isinstance(item, dict) and isinstance(item.get("text"), str) for item in items):
        return []
    return [(item["text"], str(item.get("by") or ""), str(item.get("date") or "")) for item in items]


def _people(columns: Columns) -> dict[str, str]:
    """Find the name of each account. Jira follows a column of people with one of their ids."""
    people: dict[str, str] = {}
    for place, field in enumerate(columns.fields[:-1]):
        if field in ("assignee", "author") and _ID_COLUMN.search(columns.names[place + 1]):
            pairs = (row.cells[place : place + 2] for row in columns.rows)
            people |= {pair[1]: pair[0] for pair in pairs if len(pair) == 2 and all(pair)}
    return people
