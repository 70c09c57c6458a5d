"""Machines that have each imported the same source, or sources that only look alike."""

import json

import pytest

from afterchat.store.models import Entry, Origin
from tests.support.importing import command, issue
from tests.support.machines import Machines

LIST = "- [ ] Pay by card\n- [ ] Book the venue\n  - [ ] Call the hall\n"


@pytest.fixture
def machines(stores, tmp_path):
    with Machines(stores, tmp_path, 2) as made:
        yield made


@pytest.fixture
def three(stores, tmp_path):
    with Machines(stores, tmp_path, 3) as made:
        yield made


def bring(machines, number, text, name="TODO.md"):
    machines.bring(number, {name: text})


def undo(machines, number):
    with machines.on(number):
        command("import", "undo", "-p", "SHOP", "--as-owner")


def titles(machines, number):
    return sorted(one["title"] for one in machines.picture(number).values())


def doubts(report):
    return [one["reason"].partition(". ")[0] for one in report["adjusted"]]


def decision(number, title, text):
    return f"# {number}. {title}\n\nDate: 2024-05-0{number}\n\n## Status\n\nAccepted\n\n## Decision\n\n{text}\n"


def settled(machines):
    machines.exchange_until_settled(most_rounds=3)
    shown = ("title", "status", "priority")
    first, *others = (
        sorted((*(one[name] for name in shown), len(one["links"])) for one in machines.picture(number).values())
        for number in range(len(machines.places))
    )
    assert all(other == first for other in others)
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
    undo(machines, 1)
    bring(machines, 1, LIST)
    assert len(machines.picture(1)) == 3
    machines.send(0, 1)
    assert len(machines.picture(1)) == 3


def test_the_first_rows_of_two_different_sheets_stay_apart(machines):
    bring(machines, 0, "ID,Title\n1,Pay by card\n", "tasks.csv")
    bring(machines, 1, "ID,Title\n1,Print flyers\n", "tasks.csv")
    assert doubts(machines.send(0, 1)) == ["it is now SHOP-2, and may be a duplicate of SHOP-1"]
    bring(machines, 1, "ID,Title\n1,Pay by card\n", "other.csv")
    assert [one[0] for one in settled(machines)] == ["Pay by card", "Print flyers"]


def test_a_purged_task_does_not_come_back_as_its_twin(machines):
    bring(machines, 0, LIST)
    bring(machines, 1, LIST)
    with machines.on(0) as me:
        me.purge(ref="SHOP-1")
    machines.send(1, 0)
    assert sorted(one["title"] for one in machines.picture(0).values()) == ["Book the venue", "Call the hall"]


def test_an_import_that_is_undone_and_made_again_takes_the_first_ones_place(machines):
    bring(machines, 0, LIST)
    old = machines.export(0)
    machines.merge(1, old)
    bring(machines, 1, LIST)
    with machines.on(1) as me:
        me.update_task(ref="SHOP-1", priority="high")
    undo(machines, 0)
    bring(machines, 0, LIST)
    assert settled(machines) == [
        ("Book the venue", "todo", "normal", 0),
        ("Call the hall", "todo", "normal", 1),
        ("Pay by card", "todo", "high", 0),
    ]
    for number in range(2):
        report = machines.merge(number, old)
        assert (report["tasks"], report["updated"]) == (0, 0)


def test_an_undo_that_has_reached_the_other_machine_yields_to_the_next_import(machines):
    bring(machines, 0, LIST)
    machines.send(0, 1)
    undo(machines, 0)
    machines.send(0, 1)
    assert titles(machines, 1) == []
    bring(machines, 0, LIST)
    assert len(settled(machines)) == 3


def test_a_task_that_a_merge_brings_back_after_an_undo_follows_its_source_again(machines):
    bring(machines, 0, LIST)
    machines.send(0, 1)
    with machines.on(1) as me:
        me.update_task(ref="SHOP-1", priority="high")
    undo(machines, 0)
    machines.send(1, 0)
    bring(machines, 0, LIST)
    assert titles(machines, 0) == ["Book the venue", "Call the hall", "Pay by card"]


def test_a_retitled_issue_gets_its_latest_title_on_three_machines(three):
    for number, (day, title) in enumerate([(2, "Cards fail"), (3, "Visa is declined"), (1, "Broken")]):
        bring(three, number, json.dumps([issue(7, day, title=title)]), "issues.json")
    old = three.export(0)
    reports = [three.merge(2, old), three.send(1, 2), three.merge(2, old), three.send(2, 0)]
    assert [(one["tasks"], one["updated"], one["clashes"]) for one in reports] == [(0, n, []) for n in (1, 1, 0, 1)]
    assert settled(three) == [("Visa is declined", "todo", "normal", 0)]


@pytest.mark.parametrize("edited", ["the import", "a copy"])
def test_a_title_that_both_the_source_and_a_person_changed_keeps_both_texts(three, edited):
    bring(three, 0, json.dumps([issue(7, 1, title="Broken")]), "issues.json")
    bring(three, 1, json.dumps([issue(7, 2, title="Cards fail")]), "issues.json")
    with three.on(0) as me:
        me.update_task(ref="SHOP-1", title="Fix the till")
    three.send(0, 2)
    report = three.send(0 if edited == "the import" else 2, 1)
    assert (report["tasks"], len(report["clashes"])) == (0, 1)
    assert titles(three, 1) == ["Fix the till | Cards fail"]


def test_a_title_that_came_from_the_source_by_merges_yields_to_its_next_one(three):
    def bring_issue(number, day, title):
        bring(three, number, json.dumps([issue(7, day, title=title)]), "issues.json")
        return titles(three, number)

    bring_issue(0, 1, "Broken"), bring_issue(1, 1, "Broken"), bring_issue(2, 3, "Cards fail")
    three.send(2, 1)
    three.send(1, 0)
    assert bring_issue(0, 2, "Older") == ["Cards fail"]
    assert bring_issue(0, 4, "Visa is declined") == ["Visa is declined"]
    assert settled(three) == [("Visa is declined", "todo", "normal", 0)]


@pytest.mark.parametrize(("edit", "expected"), [({"priority": "high"}, "Pay by Visa"), ({"title": "Mine"}, "Mine")])
def test_a_merged_title_yields_neither_to_an_older_file_nor_when_a_person_wrote_it(machines, edit, expected):
    def bring_row(number, title, status="Todo"):
        bring(machines, number, f"ID,Title,Status\n1,{title},{status}\n2,Print flyers,Todo\n", "tasks.csv")

    bring_row(0, "Pay")
    machines.send(0, 1)
    bring_row(0, "Pay by card")
    with machines.on(0) as me:
        me.update_task(ref="SHOP-1", **edit)
    machines.send(0, 1)
    bring_row(1, "Pay", "Done")
    assert titles(machines, 1) == titles(machines, 0)
    bring_row(1, "Pay by Visa", "Done")
    assert titles(machines, 1) == [expected, "Print flyers"]


def test_a_purge_erases_the_digest_of_a_title_that_came_with_a_merge(machines):
    for number, title in enumerate(["Broken", "Cards fail"]):
        bring(machines, number, json.dumps([issue(7, number + 1, title=title)]), "issues.json")
    machines.send(1, 0)
    with machines.on(0) as me:
        assert Origin.objects.get().links
        me.purge(ref="SHOP-1")
        assert not Origin.objects.get().links


def test_a_list_that_came_with_a_merge_is_followed_though_most_lines_are_reworded(machines):
    bring(machines, 0, LIST)
    machines.send(0, 1)
    bring(machines, 1, LIST.replace("by card", "by credit card").replace("the venue", "the big venue"))
    assert titles(machines, 1) == ["Book the big venue", "Call the hall", "Pay by credit card"]


def test_a_decision_that_was_retitled_or_renamed_is_one_note(machines):
    kept, sent = "We keep every order in one table, for ten years.", "We send all mail through a queue, and retry it."
    machines.bring(0, {"adr/0001-db.md": decision(1, "Use SQL", kept), "adr/0002-mail.md": decision(2, "Mail", sent)})
    later = {"adr/0001-db.md": decision(1, "One table", kept), "adr/0002-queue.md": decision(2, "Queue", sent)}
    machines.bring(1, later)
    reports = [machines.send(0, 1), machines.send(1, 0)]
    assert [(one["notes"], one["clashes"]) for one in reports] == [(0, []), (0, [])]
    assert titles(machines, 0) == titles(machines, 1) == ["1. One table", "2. Queue"]


def test_a_reworded_line_is_one_task_and_a_rewritten_one_is_named_as_a_possible_duplicate(machines):
    bring(machines, 0, LIST + "- [ ] Print flyers\n")
    bring(machines, 1, LIST.replace("Pay by card", "Pay by credit card") + "- [ ] Order leaflets\n")
    assert doubts(machines.send(0, 1)) == ["it is now SHOP-5, and may be a duplicate of SHOP-4"]
    expected = ["Book the venue", "Call the hall", "Order leaflets", "Pay by credit card", "Print flyers"]
    assert [one[0] for one in settled(machines)] == expected


def test_a_line_that_the_lists_of_two_repositories_share_stays_two_tasks(machines):
    bring(machines, 0, "- [ ] Write tests\n- [ ] Pay by card\n")
    bring(machines, 1, "- [x] Write tests\n- [ ] Feed the hens\n")
    assert doubts(machines.send(0, 1)) == ["it is now SHOP-3, and may be a duplicate of SHOP-1"]
    assert [one[:2] for one in settled(machines)][2:] == [("Write tests", "done"), ("Write tests", "todo")]


def test_a_comment_without_a_date_is_not_doubled(machines):
    for number in range(2):
        bring(machines, number, "ID,Title,Comments\n1,Pay by card,Ask the bank\n", "tasks.csv")
    machines.send(0, 1)
    assert [one["entries"] for one in machines.picture(1).values()] == [["Ask the bank"]]


def test_a_ref_that_is_set_aside_for_a_deleted_task_is_given_to_no_other(three):
    # These stores are copies of one, as after a restore, so a merge cannot tell their exports apart.
    with three.on(0) as me:
        me.task("Gone")
        me.update_task(ref="SHOP-1", deleted=True)
    with three.on(1) as me:
        me.task("Other")
    three.send(0, 2)
    three.send(1, 2)
    with three.on(0) as me:
        me.update_task(ref="SHOP-1", deleted=False)
    three.send(0, 2)
    with three.on(2) as me:
        assert [me.read(ref).title for ref in ("SHOP-1", "SHOP-2")] == ["Gone", "Other"]


def test_a_comment_of_an_undone_merge_is_whole_on_a_third_machine(three):
    for number in range(3):
        bring(three, number, "- [ ] Pay by card\n")
    with three.on(0) as me:
        me.update_task(ref="SHOP-1", comment="Ask the bank")
    three.send(0, 1)
    undo(three, 1)
    three.send(1, 2)
    three.send(0, 2)
    with three.on(2):
        assert [(one.text, bool(one.withdrawn)) for one in Entry.objects.all()] == [("Ask the bank", False)]
