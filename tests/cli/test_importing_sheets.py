"""The options that say how to read a source, and a sheet that is read in another way the second time."""

import json
import os

import pytest

from afterchat.store.models import Origin, Record
from tests.support.importing import bring, issue, run, save

pytestmark = [pytest.mark.sqlite, pytest.mark.usefixtures("owner")]


@pytest.fixture
def sheet(tmp_path):
    return lambda text: save(tmp_path, {"plan.csv": text}) / "plan.csv"


def tasks():
    return sorted(Record.objects.values_list("title", "status"))


def test_another_column_of_titles_renames_the_tasks(sheet):
    path = sheet("Name,Task\nAda,Pay\nBob,Book\n")
    os.utime(path, (1e9, 1e9))
    bring(path, "--title-column", "Name")
    # As the release left it.
    Origin.objects.update(saved_at=None)
    bring(path)
    assert tasks() == [("Book", "todo"), ("Pay", "todo")]


def test_rows_that_gain_ids_are_known_by_their_titles(sheet):
    bring(sheet("Task,Status\nPay,Todo\nBook,Todo\n"))
    for status in ("doing", "done"):
        bring(sheet(f"ID,Task,Status\n1,Pay,{status}\n2,Book,Todo\n3,Print,Todo\n"))
        assert tasks() == [("Book", "todo"), ("Pay", status), ("Print", "todo")]


def test_one_title_in_common_does_not_make_two_sheets_one(sheet):
    bring(sheet("Task,Status\nWrite tests,Todo\n"))
    assert bring(sheet("ID,Task,Status\n1,Write tests,Done\n2,Book,Todo\n")).source == "csv-2"
    assert tasks().count(("Write tests", "todo")) == 1


def test_tasks_that_were_held_back_are_ready_once_the_sheet_is_said_to_have_no_status(sheet):
    path = sheet("Task,Leg\nPay,Outbound\n")
    bring(path)
    assert tasks() == [("Pay", "backlog")]
    bring(path, "--column", "status=")
    assert tasks() == [("Pay", "todo")]
    bring(sheet("Task,Leg\nPay,Homeward\n"))
    assert tasks() == [("Pay", "todo")]


BOARD = {"lists": [{"id": "l", "name": "Out"}], "cards": [{"id": "c", "idList": "l", "name": "Pay"}]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("board.json", json.dumps(BOARD)),
        ("tasks.json", json.dumps({"tasks": [{"id": 1, "title": "Pay", "status": "Out", "dependencies": []}]})),
        ("task-1 - Pay.md", "---\nid: task-1\ntitle: Pay\nstatus: Out\n---\n"),
        ("pay.md", "---\ntype: task\ntitle: Pay\nstatus: Out\n---\n"),
    ],
)
def test_a_teams_own_status_can_be_given_a_meaning_in_other_sources(tmp_path, name, text):
    path = save(tmp_path, {name: text}) / name
    bring(path)
    assert tasks() == [("Pay", "backlog")]
    bring(path, "--value", "status:Out=done")
    assert tasks() == [("Pay", "done")]


@pytest.mark.parametrize("option", ["--column=status=Fase", "--value=status:Out=done", "--sheet=A", "--title-column=A"])
def test_an_option_that_would_do_nothing_is_an_error(tmp_path, option):
    path = save(tmp_path, {"issues.json": json.dumps([issue(1)])}) / "issues.json"
    assert f"{option.partition('=')[0]} is for" in run(path, option, exits=2)
    assert tasks() == []
