import io
from datetime import date
from zipfile import ZipFile

import openpyxl
import pytest

from afterchat.content import cells, isolated
from afterchat.content.unreadable import OverLimit
from afterchat.domain import limits
from afterchat.errors import Refused
from tests.support.files import zipped
from tests.support.importing import edges, read

pytestmark = pytest.mark.sqlite
TASKS = [["ID", "Task", "Blocked by"], [1, "Pay", 2], [2, "Book"]]
PEOPLE = [["Name", "Email"], ["Ada", "ada@example.com"]]


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr(isolated, "read_cells", lambda source, target, _: cells.write(source, target))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def titles(backlog):
    return [record.title for record in backlog.records]


def test_cells_are_read_as_they_are_shown():
    book = workbook(
        Plan=[
            ["Launch plan"],
            ["Task ID", "Task Name", "Owner", "% Complete", "Created Date", "Done"],
            ["Phase one"],
            [1, "Pay", "ada", 1, date(2025, 1, 2)],
            [2, "Book", None, 1, date(2025, 1, 3)],
            [3, "Print", None, None, date(2025, 1, 4), True],
        ]
    )
    sheet = book["Plan"]
    for merged in ("A1:F1", "A3:F3", "C4:C5"):
        sheet.merge_cells(merged)
    sheet["D4"].number_format = "0%"
    sheet["D5"].number_format = r"0\%"
    backlog = read(saved(book), "plan.xlsx")
    assert [(one.id, one.status, one.assignee, one.created_at.day, one.line) for one in backlog.records] == [
        ("1", "done", "ada", 2, 4),
        ("2", "doing", "ada", 3, 5),
        ("3", "done", None, 4, 6),
    ]
    assert backlog.records[0].tags == ["section:phase one"]
    assert [(one.file, one.line) for one in backlog.skipped] == [("Plan", 1), ("Plan", 3)]


def test_a_column_of_merged_cells_holds_tasks_and_not_headings(in_this_process):
    book = workbook(Plan=[["Task", None, None, "Status"], ["Pay"], ["Book", None, None, "Done"]])
    for number in (1, 2, 3):
        book["Plan"].merge_cells(f"A{number}:C{number}")
    assert titles(read(saved(book))) == ["Pay", "Book"]


def test_the_sheet_of_tasks_is_read_and_the_others_are_named(in_this_process):
    book = workbook(Team=PEOPLE, Tasks=TASKS, Old=[["Task"], ["Forget"]], Empty=[])
    book["Old"].sheet_state = "hidden"
    backlog = read(saved(book))
    assert titles(backlog) == ["Pay", "Book"]
    assert backlog.notices == ["These sheets were not read: 'Team', 'Old' (hidden). To import one, pass --sheet NAME."]
    assert titles(read(saved(book), sheets=("old",))) == ["Forget"]
    with pytest.raises(Refused, match=r"no sheet 'New' with rows. Its sheets are 'Team', 'Tasks', 'Old'"):
        read(saved(book), sheets=("New",))


def test_sheets_with_the_same_columns_are_one_list_and_each_has_its_own_ids(in_this_process):
    backlog = read(saved(workbook(May=TASKS, June=[TASKS[0], [1, "Cut", 2], [2, "Glue"]])))
    named = {record.id: record.title for record in backlog.records}
    assert {(named[one], named[other]) for one, _, other in edges(backlog)} == {("Pay", "Book"), ("Cut", "Glue")}


def test_between_different_sheets_of_tasks_the_person_chooses(in_this_process):
    content = saved(workbook(Tasks=TASKS, Risks=[["Title", "Chance"], ["Rain", "High"]]))
    with pytest.raises(Refused, match=r"'Tasks', 'Risks'. Name each one to import with --sheet NAME"):
        read(content)
    assert titles(read(content, sheets=("Tasks", "Risks"))) == ["Pay", "Book", "Rain"]


def test_a_formula_gives_its_saved_result_and_one_without_is_not_taken_for_empty(in_this_process):
    content = saved(workbook(Tasks=[["Task", "Status"], ["Pay", '=IF(1,"Done")']]))
    with pytest.raises(Refused, match="formulas in B2 of the sheet 'Tasks' have no saved results"):
        read(content)
    with ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    xml = parts["xl/worksheets/sheet1.xml"].replace('<c r="B2">', '<c r="B2" t="str">')
    parts["xl/worksheets/sheet1.xml"] = xml.replace("<v></v>", "<v>Done</v>").replace("<v/>", "<v>Done</v>")
    assert read(zipped(parts)).records[0].status == "done"


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"\xd0\xcf\x11\xe0", "plan.xls", "In Excel or LibreOffice, choose File > Save As"),
        (b"<html><table>", "Jira.xls", "In Excel or LibreOffice, choose File > Save As"),
        (b"\xd0\xcf\x11\xe0", "plan.xlsx", "it has a password"),
        (zipped({"Index/Document.iwa": "x"}), "plan.numbers", "In Numbers, choose File > Export To"),
        (b"PK\x03\x04", "plan.xlsx", "cut short or damaged"),
    ],
    ids=range(5),
)
def test_what_is_not_xlsx_is_told_how_to_become_it(content, name, message):
    with pytest.raises(Refused, match=message):
        read(content, name)


@pytest.mark.parametrize("limit", ["UNPACKED_BYTES", "IMPORT_BYTES"])
def test_a_small_file_cannot_unpack_beyond_the_limits(monkeypatch, tmp_path, limit):
    (source := tmp_path / "plan.xlsx").write_bytes(saved(workbook(Tasks=[["Task"], *[["x" * 1000]] * 20])))
    monkeypatch.setattr(limits, limit, 10_000)
    with pytest.raises(OverLimit, match="limit"):
        cells.write(source, tmp_path / "cells")
