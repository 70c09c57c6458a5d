"""Two machines that have each imported the same list."""

import pytest

from tests.support.importing import command, run
from tests.support.machines import Machines

LIST = "- [ ] Pay by card\n- [ ] Book the venue\n  - [ ] Call the hall\n"


@pytest.fixture
def machines(stores, tmp_path):
    with Machines(stores, tmp_path, 2) as made:
        yield made


def bring(machines, number, text, name="TODO.md"):
    path = machines.folder / f"clone{number}" / name
    (path.parent / ".git").mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    with machines.on(number):
        run(path)


def settled(machines):
    machines.exchange_until_settled(most_rounds=3)
    shown = ("title", "status", "priority")
    first, second = (
        sorted((*(one[name] for name in shown), len(one["links"])) for one in machines.picture(number).values())
        for number in range(2)
    )
    assert first == second
    return first


def test_they_share_their_edits_and_double_nothing(machines):
    bring(machines, 0, LIST)
    bring(machines, 1, LIST.replace("[ ] Pay", "[x] Pay"))
    with machines.on(0) as me:
        me.update_task(ref="SHOP-2", title="Book a hall", priority="high")
    with machines.on(1) as me:
        me.update_task(ref="SHOP-3", blocked_by="SHOP-1")
    assert settled(machines) == [
        ("Book a hall", "todo", "high", 0),
        ("Call the hall", "todo", "normal", 2),
        ("Pay by card", "done", "normal", 0),
    ]
    with machines.on(0) as me:
        me.update_task(ref="SHOP-3", clear=["blocked_by"])
        me.update_task(ref="SHOP-1", status="todo")
    assert settled(machines)[1:] == [("Call the hall", "todo", "normal", 1), ("Pay by card", "todo", "normal", 0)]


def test_a_merged_task_follows_its_source_on_the_other_machine(machines):
    bring(machines, 0, LIST)
    with machines.on(0) as me:
        me.update_task(ref="SHOP-1", priority="high")
    machines.send(0, 1)
    longer = LIST.replace("[ ] Pay", "[x] Pay") + "- [ ] Print flyers\n"
    bring(machines, 1, longer)
    machines.send(1, 0)
    bring(machines, 0, longer)
    tasks = settled(machines)
    assert len(tasks) == 4 and ("Pay by card", "done", "high", 0) in tasks


def test_after_a_merge_is_undone_its_source_can_be_imported(machines):
    bring(machines, 0, LIST)
    machines.send(0, 1)
    with machines.on(1):
        command("import", "undo", "-p", "SHOP", "--as-owner")
    bring(machines, 1, LIST)
    assert len(machines.picture(1)) == 3


def test_the_first_rows_of_two_different_sheets_stay_apart(machines):
    bring(machines, 0, "ID,Title\n1,Pay by card\n", "tasks.csv")
    bring(machines, 1, "ID,Title\n1,Print flyers\n", "tasks.csv")
    assert [one[0] for one in settled(machines)] == ["Pay by card", "Print flyers"]


def test_a_purged_task_does_not_come_back_as_its_twin(machines):
    bring(machines, 0, LIST)
    bring(machines, 1, LIST)
    with machines.on(0) as me:
        me.purge(ref="SHOP-1")
    machines.send(1, 0)
    assert sorted(one["title"] for one in machines.picture(0).values()) == ["Book the venue", "Call the hall"]
