import re

import pytest


def test_a_long_list_gives_its_true_total_and_how_to_go_on(codex):
    refs = [codex.task(f"Task {number}") for number in range(130)]
    seen, cursor = [], None
    while True:
        text = codex.text("list_items", cursor=cursor)
        assert text.startswith("130 tasks")
        seen += re.findall(r"(?m)^SHOP-\d+", text)
        if not (more := re.search(r'(\d+) more.*cursor="(.+)"', text)):
            break
        assert int(more[1]) == 130 - len(seen)
        cursor = more[2]
    assert seen == refs


def test_closing_tasks_while_paging_skips_none(codex):
    refs = [codex.task(str(number)) for number in range(4)]
    page = codex.list_items(limit="2")
    for item in page.items:
        codex.update_task(ref=item.ref, status="done")
    assert codex.listed(cursor=page.next_cursor) == refs[2:]


def test_it_lists_what_is_open_unless_status_says_otherwise(codex):
    refs = {status: codex.task(status, status=status) for status in ("backlog", "todo", "doing", "review", "done")}
    assert codex.listed() == codex.listed(status="open") == codex.listed(status="[]") == list(refs.values())[:4]
    assert codex.listed(status="all") == list(refs.values())
    assert codex.listed(status="In Progress, closed") == [refs["doing"], refs["done"]]


def test_the_ready_queue_says_why_the_rest_is_not_ready(codex):
    ready, started = codex.task("Ready"), codex.task("Started", status="doing")
    waiting = codex.task("Waiting", blocked_by=[ready, started, codex.task("Done", status="done")])
    assert codex.listed(ready="true") == codex.listed(status=["ready"]) == [ready]
    assert {item.ref: item.not_ready for item in codex.list_items(ready=False).items} == {
        started: "its status is doing",
        waiting: f"waits on {ready}, {started}",
    }
    assert f"(waits on {ready}, {started})" in codex.text("list_items", status="blocked")


def test_notes_are_filtered_by_kind_and_by_all_of_the_tags(codex):
    both, one = codex.note("Both", tags="a, b", kind="rule"), codex.note("One", tags="a")
    assert codex.listed(type="notes", tags="A") == [one, both]
    assert codex.listed(type="note", tags="a, b") == codex.listed(kind="rule") == codex.listed(type="rules") == [both]
    assert codex.list_items(type="note", cursor=codex.list_items(type="note", limit=1).next_cursor).items[0].ref == both


def test_projects_are_listed_with_their_counts(codex):
    codex.task()
    assert codex.text("list_items", type="project").splitlines()[1:] == [
        "FARM (0 open tasks, 0 notes; read only)",
        "GLOBAL (0 open tasks, 0 notes; read only)",
        "SHOP (1 open task, 0 notes)",
    ]
    assert codex.listed(type="project", cursor=codex.list_items(type="project", limit=2).next_cursor) == ["SHOP"]


@pytest.mark.parametrize("cursor", ["2", "n5", "t1_nan_1", "t1_2", "nonsense"])
def test_a_foreign_cursor_is_refused(codex, cursor):
    assert "not a cursor" in codex.refused("list_items", cursor=cursor)


def test_the_last_changed_come_first_and_a_priority_filters(codex):
    first, second, third = (codex.task(title, priority=title) for title in ("low", "high", "urgent"))
    codex.update_task(ref=second, comment="Now")
    page = codex.list_items(order="recent", limit=2)
    assert [one.ref for one in page.items] + codex.listed(order="recent", cursor=page.next_cursor) == [
        second,
        third,
        first,
    ]
    assert codex.listed(priority="high") == [second]


def test_a_task_names_the_open_tasks_that_it_holds_up_to_those_who_may_read_them(owner, outsider):
    first = owner.task("First", project="FARM")
    here, there = (owner.task("Next", project=key, blocked_by=first) for key in ("FARM", "SHOP"))
    owner.update_task(ref=owner.task("Given up", project="FARM", blocked_by=first), status="dropped", reason="No")
    assert f"First (blocks {here}, {there})" in owner.text("list_items", project="FARM", ready=True)
    assert [one.blocks for one in outsider.list_items(ready=True).items] == [[here]]
