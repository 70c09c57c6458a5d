"""Finding a sheet's header, its titles and its status, and what a person may say of them."""

import pytest

from afterchat.errors import Invalid, Refused
from tests.support.importing import read

pytestmark = pytest.mark.sqlite


def tasks(sheet, **options):
    return [(record.title, record.status) for record in read(sheet, **options).records]


def test_a_row_of_values_is_not_taken_for_the_header():
    rows = "Pay by card,Done\nBook venue,Todo\nPrint flyers,Todo\n"
    expected = [("Pay by card", "done"), ("Book venue", "todo"), ("Print flyers", "todo")]
    assert tasks("Feature,Status\n" + rows) == expected
    assert tasks("Thing,Status\n" + rows, title_column="Thing") == expected


@pytest.mark.parametrize(
    "sheet",
    [
        "Thing,Status\nPay,Done\nBook,Todo\nPrint,Doing\n",
        "Book,Todo\nPay,Done\nPrint,Doing\n",
        "Task,Pay,2025-01-02\nBug,Book,2025-01-03\n",
        "Kind,Thing\nTask,Pay\nEpic,Book\n",
        "Tasks\nThing,Place\nPay,Bank\nBook,Hall\n",
        "Shopping\nMilk\nTask\nBread\n",
    ],
)
def test_with_no_known_column_of_titles_it_stops_and_names_the_option(sheet):
    with pytest.raises(Refused, match="--title-column"):
        read(sheet)


def test_the_last_task_before_a_repeated_header_is_no_heading():
    assert tasks("Task,Status\nPay,\nTask,Status\nBook,Done\n") == [("Pay", "todo"), ("Book", "done")]


def test_each_row_above_the_header_is_reported():
    backlog = read("Launch plan,,\nOwner,Ada,\nStatus,Green,\n\nTask,Status,Due\nPay,Done,\n")
    assert [record.title for record in backlog.records] == ["Pay"]
    assert [one.line for one in backlog.skipped] == [1, 2, 3]
    assert backlog.skipped[1].reason == "it is above the header, which is at line 5: 'Owner, Ada'"


@pytest.mark.parametrize(
    "sheet",
    [
        "Name,Task,Due\nAda,Pay,\nBob,Book,\n",
        "Task,Name\nT-1,Pay\nT-2,Book\n",
        "Issue,Summary\n12,Pay\n13,Book\n",
        "Subject,Task\nMoney,Pay\nMoney,Book\n",
        "Name,Title\nAda,Pay\nBob,Book\n",
        "Name,Summary\nPay,\nBook,\n",
        "Nombre,Tarea\nAda,Pay\nBob,Book\n",
        "Todo,Done\nPay,x\nBook,\n",
    ],
)
def test_the_titles_come_from_the_column_that_holds_them(sheet):
    assert [title for title, _ in tasks(sheet)] == ["Pay", "Book"]


def test_two_columns_that_could_both_be_the_titles_are_shown():
    sheet = "Name,Item\nAda,Pay\nBob,Book\n"
    with pytest.raises(Refused, match=r"'Name' \('Ada'\) or 'Item' \('Pay'\). Say which with --title-column"):
        read(sheet)
    assert tasks(sheet, columns=("title=item",))[0][0] == "Pay"


def test_a_column_of_statuses_under_another_name_is_used_and_named():
    sheet = "Task,Where it stands\nPay,Finalizada\nBook,En curso\n"
    assert tasks(sheet) == [("Pay", "done"), ("Book", "doing")]
    assert "'Where it stands'" in read(sheet).notices[0]
    assert tasks(sheet, columns=("status=",)) == [("Pay", "todo"), ("Book", "todo")]
    with pytest.raises(Refused, match=r"'Front', 'Back'. Say which with --column status=NAME"):
        read("Task,Front,Back\nPay,Done,Todo\n")


def test_phases_are_no_statuses_and_a_closing_date_does_not_hide_a_column_of_them():
    assert tasks("Task,Phase\nPay,Development\nBook,Testing\n") == [("Pay", "todo"), ("Book", "todo")]
    assert tasks("Task,Phase,Closed\nPay,Done,2025-01-02\nBook,In progress,\n") == [("Pay", "done"), ("Book", "doing")]


def test_an_unknown_column_or_value_never_silently_means_todo():
    sheet = "Task,Állapot,Rang\nPay,Kész,A\nBook,Folyamatban,B\n"
    assert "It may be in 'Állapot', 'Rang', so" in read(sheet).notices[0]
    named = read(sheet, columns=("status=Állapot",))
    assert [record.status for record in named.records] == ["backlog", "backlog"]
    assert "--value 'status:Kész=done'" in named.notices[0]
    values = ("status:kész=done", "status:Folyamatban=in progress", "priority:A=high", "status:Soha=dropped")
    mapped = read(sheet, columns=("status=Állapot", "priority=Rang"), values=values)
    assert [(record.status, record.priority) for record in mapped.records] == [("done", "high"), ("doing", "normal")]
    assert mapped.notices == ["No task has the value that --value 'status:Soha=dropped' names."]


@pytest.mark.parametrize(
    ("column", "first", "second"),
    [
        ("Állapot", "Kész", "Új"),
        ("Selesai", "1", "0"),
        ("finishedOn", "2025-01-02", "2025-01-03"),
        ("Tila", "100%", "0%"),
    ],
)
def test_work_that_may_be_finished_is_not_ready(column, first, second):
    sheet = f"Task,{column}\nPay,{first}\nBook,{second}\nPrint,\n"
    assert tasks(sheet) == [("Pay", "backlog"), ("Book", "backlog"), ("Print", "todo")]
    assert {status for _, status in tasks(sheet, columns=("status=",))} == {"todo"}


def test_columns_that_cannot_be_the_status_hold_nothing_back():
    backlog = read(
        "Name,Task,Epic,story_points,Wave,Priority\nAda,Pay,Money,3,Wave 1,Must\nBob,Book,Hall,5,Wave 2,Could\n"
    )
    assert [(record.status, record.priority) for record in backlog.records] == [("todo", "high"), ("todo", "low")]
    assert not backlog.notices


@pytest.mark.parametrize(
    "sheet",
    [
        "WBS,Issue,Title,Dependencies\n1,3,Pay,N/A\n2,4,Book,#3\n3,5,Print,#4\n4,6,Post,#5\n",
        "Kode,Title,Dependencies\nT1,Pay,无\nT2,Book,T1\nT3,Print,T2\nT4,Post,T3\n",
    ],
)
def test_links_name_rows_by_the_column_of_ids_that_fits_them(sheet):
    backlog = read(sheet)
    titles = {record.id: record.title for record in backlog.records}
    assert [(titles[link.id], titles[link.target]) for link in backlog.links][:2] == [
        ("Book", "Pay"),
        ("Print", "Book"),
    ]


@pytest.mark.parametrize("cell", ["T-1/T-2", "T-1 T-2", "T-1 | T-2", "T-1、T-2"])
def test_ids_in_one_cell_are_each_a_link(cell):
    backlog = read(f"ID,Title,Depends on\nT-1,Pay,\nT-2,Book,\nT-3,Print,{cell}\n")
    assert [link.target for link in backlog.links] == ["T-1", "T-2"]


def test_a_named_column_of_dates_takes_the_place_of_a_known_one():
    [task] = read("Task,Created,Since\nPay,2020-01-01,2021-02-03\n", columns=("created=Since",)).records
    assert (task.created_at.year, task.text) == (2021, "From the sheet:\n- created: 2020-01-01")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ("colour=Task",)}, "The fields are title, id"),
        ({"columns": ("status",)}, "is not FIELD=COLUMN"),
        ({"columns": ("status=Fase",)}, "no column 'Fase'. Its columns are 'Task', 'State'"),
        ({"columns": ("title=Task",), "title_column": "State"}, "Name one column"),
        ({"title_column": "Resumen"}, "no column 'Resumen'. Line 1 has 'Task', 'State'"),
        ({"values": ("Live=done",)}, "is not status:VALUE=STATUS"),
        ({"values": ("status:Live=alive",)}, "must end in one of backlog"),
    ],
)
def test_a_wrong_mapping_says_what_is_right(options, message):
    with pytest.raises((Invalid, Refused), match=message):
        read("Task,State\nPay,Live\n", **options)
