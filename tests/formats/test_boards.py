"""Trello, Ralph, and what holds work back in trackers."""

import json

import pytest

from afterchat.errors import Refused
from tests.support.importing import by_id, edges, read, read_folder


def board(*cards, **more):
    names = ["To Do", "Doing", "Done 🎉", "Marketing", "Old"]
    lists = [{"id": name, "name": name, "closed": name == "Old"} for name in names]
    cards = [{"id": f"c{number}", "name": "Pay", "idList": "To Do"} | card for number, card in enumerate(cards)]
    return read({"name": "Shop", "lists": lists, "cards": cards} | more)


def story(number, **more):
    return {"id": f"US-{number}", "title": f"Story {number}", "priority": number, "passes": False} | more


def beads(*issues):
    return read("\n".join(json.dumps({"title": "Pay", "status": "open"} | issue) for issue in issues))


def edge(kind, target, **more):
    return {"dependencies": [{"type": kind, "depends_on_id": target} | more]}


@pytest.mark.parametrize(
    ("card", "status"),
    [
        ({}, "todo"),
        ({"idList": "Doing"}, "doing"),
        ({"idList": "Done 🎉", "closed": True}, "done"),
        ({"idList": "Marketing"}, "backlog"),
        ({"idList": "Old"}, "dropped"),
        ({"closed": True}, "dropped"),
        ({"dueComplete": True}, "done"),
    ],
)
def test_a_cards_status(card, status):
    assert board(card).records[0].status == status


def test_a_card_keeps_its_people_dates_checklists_and_comments():
    said = [("Second", "2024-02-01T00:00:00Z"), ("First", "2024-01-01T00:00:00Z")]
    backlog = board(
        {"idMembers": ["m1", "m2"], "start": "2999-01-01T08:00:00.000Z", "idLabels": ["l"], "badges": {"comments": 3}},
        members=[{"id": "m1", "fullName": "José Núñez"}, {"id": "m2", "username": "ada"}],
        labels=[{"id": "l", "name": "Bug"}],
        checklists=[{"idCard": "c0", "checkItems": [{"id": "i", "name": "Sign", "state": "complete"}]}],
        actions=[
            {"type": "commentCard", "date": at, "data": {"card": {"id": "c0"}, "text": text}} for text, at in said
        ],
    )
    card, item = backlog.records
    assert (card.assignee, card.not_before.year, card.tags) == ("jose-nunez", 2999, ["bug", "list:to-do"])
    assert "José Núñez, ada" in card.text
    assert (item.status, edges(backlog)) == ("done", {("c0:i", "parent", "c0")})
    assert [one.text for one in backlog.comments] == ["First", "Second"]
    assert "lacks 1 of the comments" in backlog.notices[0]


def test_ralphs_stories_go_by_priority():
    stories = [story(10), story(2, acceptanceCriteria=["It works"]), story(1, passes=True)]
    backlog = read({"branchName": "cart", "userStories": stories})
    assert [(one.id, one.status) for one in backlog.records] == [
        ("cart:US-1", "done"),
        ("cart:US-2", "todo"),
        ("cart:US-10", "todo"),
    ]
    assert backlog.records[1].acceptance == ["It works"]
    assert edges(backlog) == {("cart:US-10", "blocked_by", "cart:US-2")}


def test_ralphs_bare_array():
    [task] = read([{"category": "ui", "description": "Pay by card", "steps": ["Click"], "passes": True}]).records
    assert (task.title, task.status, task.acceptance, task.tags) == ("Pay by card", "done", ["Click"], ["ui"])


def test_damaged_stories_do_not_pass_for_beads():
    with pytest.raises(Refused, match="not valid JSON"):
        read(json.dumps([story(1), story(2)], indent=2)[:-9], "prd.json")


def test_a_gate_waits_for_the_children():
    backlog = beads({"id": "a"}, {"id": "a.1"} | edge("parent-child", "a"), {"id": "b"} | edge("waits-for", "a"))
    assert ("b", "blocked_by", "a.1") in edges(backlog)


def test_a_gate_waits_for_an_issue_with_no_children_yet():
    assert edges(beads({"id": "a"}, {"id": "b"} | edge("waits-for", "a"))) == {("b", "blocked_by", "a")}


def test_one_closed_child_opens_a_gate_for_any():
    child = edge("parent-child", "a")
    gate = edge("waits-for", "a", metadata='{"gate": "any-children"}')
    backlog = beads({"id": "a"}, {"id": "a.1"} | child, {"id": "a.2", "status": "closed"} | child, {"id": "b"} | gate)
    assert ("b", "blocked_by", "a.1") not in edges(backlog)


@pytest.mark.parametrize(
    ("first", "status"),
    [({}, "backlog"), ({"status": "closed"}, "backlog"), ({"status": "closed", "close_reason": "It failed"}, "todo")],
)
def test_a_fallback_is_ready_only_after_a_failure(first, status):
    assert by_id(beads({"id": "a"} | first, {"id": "b"} | edge("conditional-blocks", "a")))["b"].status == status


def test_beads_defers_and_assigns():
    [task] = beads({"id": "a", "defer_until": "2999-01-01T00:00:00Z", "assignee": "shop/crew/Zoë"}).records
    assert (task.not_before.year, task.assignee) == (2999, "shop-crew-zoe")
    assert "shop/crew/Zoë" in task.text


def test_backlog_md_assigns():
    text = "---\nid: task-1\ntitle: Pay\nstatus: To Do\nassignee:\n  - '@ada'\n  - '@bo'\n---\n"
    [task] = read_folder({"tasks/task-1 - Pay.md": text}).records
    assert task.assignee == "ada"
    assert "@bo" in task.text


def test_comments_that_gh_cut_are_reported():
    issue = {"number": 7, "title": "Pay", "assignees": [{"login": "ada"}], "comments": [{"body": "Yes"}] * 100}
    backlog = read([issue])
    assert backlog.records[0].assignee == "ada"
    assert "missing from #7" in backlog.notices[0]
