"""Forms that people and their agents write, beside those that a tool's template has."""

import pytest

from tests.support.importing import edges, read, read_folder


@pytest.mark.parametrize(
    ("heading", "below", "status"),
    [
        ("T001 [DONE] [P] Pay by card", "", "done"),
        ("T001: ✅ [P] Pay by card", "", "done"),
        ("T001 [P] [X] Pay by card", "", "done"),
        ("T001: Pay by card [P] ✅ COMPLETE", "", "done"),
        ("T001 [P]: Pay by card", "- **Status**: ✅ Complete - tests pass", "done"),
        ("T001 [P] Pay by card", "status: In progress", "doing"),
        ("T001 [P] Pay by card", "**Status:** Félkész", "backlog"),
        ("T001 [P] Pay by card", "- [x] Form\n- [x] Receipt", "done"),
        ("T001 [P] Pay by card", "- [x] Form\n- [ ] Receipt", "todo"),
        ("T001 [P] Pay by card", "**Acceptance**:\n- ✅ The card is charged", "todo"),
    ],
)
def test_a_spec_kit_heading_has_the_status_that_its_words_give(heading, below, status):
    backlog = read(f"### {heading}\n{below}\n### T002 Ship\n", "tasks.md")
    task = backlog.records[0]
    assert (task.title, task.status, task.tags) == ("Pay by card", status, ["parallel"])
    assert (("tasks.md:T002", "blocked_by", "tasks.md:T001") in edges(backlog)) == (status != "done")


def test_a_tick_that_a_heading_is_about_closes_nothing():
    [task] = read("### T001 Show a ✅ icon\n", "tasks.md").records
    assert (task.title, task.status) == ("Show a ✅ icon", "todo")


def test_a_title_goes_on_after_a_comma_and_ends_at_a_label():
    long = "Write the helpers that the tests of the cart, the till and the receipts share"
    backlog = read(f"- [ ] T001 Add `a.py`,\n  `b.py`\n- [ ] T002 {long}\n  Acceptance: they pass\n", "tasks.md")
    assert [task.title for task in backlog.records] == ["Add `a.py`, `b.py`", long]


def test_a_table_of_tasks_is_not_silently_a_note():
    assert "the columns Task and Status" in read("| ID | Task |\n|-|-|\n| T001 | Pay |\n", "tasks.md").notices[0]


def test_the_rows_of_a_table_are_tasks():
    text = (
        "## Cart\n| ID | Task | Status | Owner | Priority | depends_on |\n|-|-|-|-|-|-|\n"
        "| T001 | Pay | ✅ Done | @ada | High | — |\n| T002 | Ship | [ ] | | | |\n"
        "| T003 | Mail | | | | T002 |\n| T004 | Bill | Félkész | | | |\n"
    )
    backlog = read(text, "tasks.md")
    assert [(task.title, task.status) for task in backlog.records] == [
        ("Pay", "done"),
        ("Ship", "todo"),
        ("Mail", "todo"),
        ("Bill", "backlog"),
    ]
    first = backlog.records[0]
    assert (first.assignee, first.priority, first.tags) == ("ada", "high", ["section:cart"])
    assert edges(backlog) == {("tasks.md:T003", "blocked_by", "tasks.md:T002")}


@pytest.mark.parametrize(
    "text",
    [
        "| Status | Description |\n|-|-|\n| Done | It is merged |",
        "| Task | Status |\n|-|-|\n| T001-T005 | Done |\n| [A few words] | Open |",
        "| Phase | Status |\n|-|-|\n| Setup | Done |",
        "```\n| Task | Status |\n|-|-|\n| Pay | Done |\n```",
    ],
)
def test_other_tables_hold_no_tasks(text):
    assert [one.type for one in read(text, "tasks.md").records] == ["note"]


def test_a_row_waits_for_another_by_its_number():
    text = "| # | Task | Status | Depends on |\n|-|-|-|-|\n| 1 | Pay | Open | |\n| 2 | Ship | Open | Task 1 |"
    assert edges(read(text, "TODO.md")) == {("TODO.md:ship", "blocked_by", "TODO.md:pay")}


def test_a_table_gives_headings_their_statuses_and_repeats_no_task():
    text = "| # | Task | Status |\n|-|-|-|\n| T001 | Pay | done |\n| T002 | Ship | |\n\n## T001 Pay\n## T002 Ship\n"
    tasks = [one for one in read(text, "tasks.md").records if one.type == "task"]
    assert [(task.title, task.status) for task in tasks] == [("Pay", "done"), ("Ship", "todo")]


def test_bullets_that_describe_a_heading_are_no_tasks():
    text = (
        "## Pay by card\n- **Why:** Cash is slow.\n- **Status:** Done\n"
        "## Small things\n- **Fix:** the logo\n- **Priority:** ask about it\n- Add a map\n- Mail\n- Bill\n"
    )
    first, *others = read(text, "TODO.md").records
    assert (first.title, first.status, len(others)) == ("Pay by card", "done", 5)
    assert "Cash is slow" in first.text


def test_a_trello_card_that_was_exported_alone():
    moved = {"type": "updateCard", "date": "2024-03-04T10:00:00Z", "data": {"listAfter": {"id": "l", "name": "Done"}}}
    made = {"type": "createCard", "date": "2024-01-02T10:00:00Z", "memberCreator": {"username": "ada"}}
    card = {"id": "c", "name": "Pay", "idList": "l", "idBoard": "b", "shortLink": "s", "actions": [moved, made]}
    [task] = read(card).records
    assert (task.title, task.status, task.author, task.closed_at.month) == ("Pay", "done", "ada", 3)


def test_a_trello_card_that_is_labelled_blocked_is_not_ready():
    card = {"id": "c", "name": "Pay", "idList": "l", "labels": [{"name": "Blocked"}]}
    assert read({"lists": [{"id": "l", "name": "To do"}], "cards": [card]}).records[0].status == "backlog"


@pytest.mark.parametrize("heading", ["Current Focus", "Текущий фокус"])
def test_a_memory_bank_opens_with_its_newest_focus(heading):
    entries = "".join(f"* [2024-01-{day:02} 10:00:00] - Working on step {day} of the till\n" for day in range(1, 29))
    text = f"# Active Context\n## {heading}\n{entries}## Open Questions\n*\n"
    [note] = read_folder({"memory-bank/activeContext.md": text}).records
    opening = note.text.partition("---")[0]
    assert opening.startswith(f"{heading}: * [2024-01-28")
    assert "Open Questions" not in opening


@pytest.mark.parametrize(("line", "tags"), [("api, web app", ["api", "web app"]), ("[a list of tags]", [])])
def test_the_tags_of_log4brains(line, tags):
    [note] = read_folder({"adr/20240105-go.md": f"# Use Go\n\n- Status: accepted\n- Tags: {line}\n"}).records
    assert note.tags == tags


def test_todoists_labels_are_tags():
    [task] = read("TYPE,CONTENT,PRIORITY,INDENT,AUTHOR\ntask,Mail a@b.example @home @5min,4,1,ada (12)\n").records
    assert (task.title, task.tags, task.author) == ("Mail a@b.example", ["home", "5min"], "ada")


def test_clickups_written_dates_show_the_order_in_its_comments():
    comments = '"[{""text"":""Paid"",""date"":""10/6/2025, 3:44:19 PM GMT+2""}]"'
    header = "Task ID,Task Name,Task Content,Date Created Text,Comments"
    backlog = read(f'{header}\na,Pay,,"9/23/2025, 1:00:00 PM GMT+2",{comments}\n')
    assert backlog.comments[0].created_at.month == 10


@pytest.mark.parametrize(
    ("column", "first", "second", "status"),
    [
        ("Room", "Kitchen", "Hall", "todo"),
        ("Vendor name", "Acme", "Bolt", "todo"),
        ("Raum", "Küche", "Flur", "todo"),
        ("Weight", "High", "Low", "todo"),
        ("Room cleaned", "Yes", "No", "backlog"),
        ("Manager approval", "Given", "Asked for", "backlog"),
        # In Finnish it means both a room and a status.
        ("Tila", "Valmis", "Kesken", "backlog"),
    ],
)
def test_only_a_column_that_may_be_the_status_holds_tasks_back(column, first, second, status):
    backlog = read(f"Task,{column}\nPaint,{first}\nSweep,{second}\n")
    assert {task.status for task in backlog.records} == {status}
    assert bool(backlog.notices) == (status == "backlog")


def test_a_heading_may_have_a_no_break_space():
    assert read("#\xa0The till\n\nWords.", "note.md").records[0].title == "The till"
