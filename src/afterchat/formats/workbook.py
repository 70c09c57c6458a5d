"""An Excel workbook: which of its sheets hold the tasks."""

import json
import tempfile
from pathlib import Path, PurePath
from typing import NamedTuple

from afterchat.content import isolated
from afterchat.content.unreadable import Unreadable
from afterchat.domain import limits
from afterchat.domain.vocabulary import quoted, some_of
from afterchat.errors import Refused
from afterchat.formats import sheet, sheet_header, words
from afterchat.formats.backlog import Backlog
from afterchat.formats.options import Options
from afterchat.formats.sheet_mapping import Mapping
from afterchat.formats.sheet_table import TOP_ROWS, Row, Table

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_OTHER_KINDS = {
    ".xls": "In Excel or LibreOffice, choose File > Save As",
    ".xlsb": "In Excel or LibreOffice, choose File > Save As",
    ".ods": "In LibreOffice, choose File > Save As",
    ".numbers": "In Numbers, choose File > Export To",
}
_VITAL = (*sheet_header.TITLE_KINDS, "key", "id", "status", "progress", "done")
_OF_TASKS = ("title", "summary", "task", "status", "progress", "done", "priority", "assignee", "due")


class _Formula(NamedTuple):
    """A cell whose formula no spreadsheet has worked out, as in a workbook that a program wrote."""

    line: int
    place: int
    address: str


class NoTasks(Refused):
    """It is no workbook, or one of something else."""


def recognises(content: bytes, name: str) -> bool:
    # Some tools, Jira among them, give a web page the name of an old workbook.
    is_page = name.lower().endswith(".xls") and content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    return is_page or content.startswith((_ZIP, _OLD_OFFICE))


def read(content: bytes, name: str, options: Options) -> Backlog:
    title = Mapping(options).title
    tables, hidden, formulas = _tables(content, name)
    if options.sheets:
        considered = [_named(tables, one, name) for one in dict.fromkeys(options.sheets)]
    else:
        considered = [table for table in tables if table.name not in hidden]
    headers = [(table, sheet_header.find(table.rows[: 2 * TOP_ROWS], title)) for table in considered]
    found = [(table, header.row) for table, header in headers if header and _heads_tasks(header, table)]
    if not found or (options.sheets and len(found) < len(considered)):
        readable = [table.name for table, _ in found]
        raise _no_tasks(name, [table for table in considered if table.name not in readable], tables, options)
    chosen = found if options.sheets else _choose(found, name)
    notices = [_without_results(table, row, formulas[table.name], options) for table, row in chosen]
    backlog = sheet.read_tables(chosen, options)
    backlog.options_used.add("sheets")
    backlog.notices += filter(None, notices)
    taken = [table.name for table, _ in chosen]
    others = [_shown(table, hidden) for table in tables if table.name not in taken]
    if others and not options.sheets:
        backlog.notices.append(f"These sheets were not read: {some_of(others, 10)}. To import one, pass --sheet NAME.")
    return backlog


def _tables(content: bytes, name: str) -> tuple[list[Table], set[str], dict[str | None, list[_Formula]]]:
    """Give the sheets that have cells, the names of the hidden ones, and each one's formulas without results."""
    how = _OTHER_KINDS.get(PurePath(name).suffix.lower())
    try:
        if not content.startswith(_ZIP):
            raise Unreadable("it has a password, or is in an older format")
        with tempfile.TemporaryDirectory() as scratch:
            source, target = Path(scratch, "workbook"), Path(scratch, "cells")
            source.write_bytes(content)
            isolated.read_cells(source, target, limits.EXTRACTION_S)
            sheets = [one for one in json.loads(target.read_bytes()) if one["rows"]]
    except Unreadable as error:
        if how:
            raise Refused(f"{name} is not an xlsx workbook. {how}, pick xlsx or CSV, and import that.") from None
        raise Refused(
            f"{name} cannot be read as an xlsx workbook: {error}. Save the sheet as CSV, or as xlsx with no password, "
            "and import that. If it is an archive, unpack it."
        ) from None
    tables = [Table([Row(*row) for row in one["rows"]], one["name"], headings=set(one["headings"])) for one in sheets]
    hidden = {one["name"] for one in sheets if one["is_hidden"]}
    return tables, hidden, {one["name"]: [_Formula(*cell) for cell in one["bare_formulas"]] for one in sheets}


def _without_results(table: Table, header: Row, formulas: list[_Formula], options: Options) -> str | None:
    """Tell of formulas that read as empty, and refuse those that would give a task's title, id or status."""
    formulas = [one for one in formulas if one.line > header.line and one.place < len(header.cells)]
    if not formulas:
        return None
    stated = {words.bare(name) for names in Mapping(options).columns.values() for name in names}
    vital = []
    for formula in formulas:
        name = header.cells[formula.place]
        column = words.column_named(name)
        if words.bare(name) in stated or (column and column.field in _VITAL):
            vital.append(formula)
    cells = some_of([one.address for one in vital or formulas], 3)
    fault = f"The formulas in {cells} of the sheet {quoted(table.name)} have no saved results"
    advice = "Open the workbook in Excel or LibreOffice, save it, and import again."
    if vital:
        raise Refused(f"{fault}. {advice}")
    return f"{fault}, and read as empty. {advice}"


def _named(tables: list[Table], wanted: str, name: str) -> Table:
    for table in tables:
        if (table.name or "").strip().casefold() == wanted.strip().casefold():
            return table
    shown = some_of([quoted(table.name) for table in tables], 20) or "all empty"
    raise Refused(f"{name} has no sheet {quoted(wanted)} with rows. Its sheets are {shown}.")


def _heads_tasks(header: sheet_header.Header, table: Table) -> bool:
    below = [row for row in table.rows[: 2 * TOP_ROWS] if row.line > header.row.line]
    is_caption = len(header.row.filled) == 1 and any(len(row.filled) > 1 for row in below)
    return header.has_title and bool(below) and not is_caption


def _choose(found: list[tuple[Table, Row]], name: str) -> list[tuple[Table, Row]]:
    """Pass over lists of people and the like. Sheets with the same columns, such as one a sprint, are one list."""
    found = [(table, row) for table, row in found if _is_about_tasks(row)] or found
    if len({frozenset(map(words.bare, row.filled)) for _, row in found}) > 1:
        shown = some_of([quoted(table.name) for table, _ in found], 20)
        raise Refused(
            f"{name} has several sheets that may hold tasks, with different columns: {shown}. "
            "Name each one to import with --sheet NAME."
        )
    return found


def _is_about_tasks(header: Row) -> bool:
    return any(column and column.field in _OF_TASKS for column in map(words.column_named, header.filled))


def _no_tasks(name: str, considered: list[Table], tables: list[Table], options: Options) -> NoTasks:
    if not tables:
        return NoTasks(f"{name} is empty. Export it again, with its rows.")
    if not considered:
        shown = some_of([quoted(table.name) for table in tables], 20)
        return NoTasks(f"{name} has rows only in hidden sheets: {shown}. To import one, pass --sheet NAME.")
    table = max(considered, key=lambda one: len(one.rows))
    top = table.rows[: 2 * TOP_ROWS]
    header = sheet_header.find(top, Mapping(options).title)
    where = f"The sheet {quoted(table.name)} of {name}"
    if header and header.has_title and header.row is table.rows[-1]:
        return NoTasks(f"{where} has no rows below its header. Export it again, with its rows.")
    row = header.row if header and len(header.row.filled) > 1 else max(top, key=lambda one: len(one.filled))
    more = " To read another sheet, pass --sheet NAME." if len(tables) > 1 else ""
    return NoTasks(f"{where} {sheet.lacks_titles(row, options)}{more}")


def _shown(table: Table, hidden: set[str]) -> str:
    return f"{quoted(table.name)} (hidden)" if table.name in hidden else quoted(table.name)
