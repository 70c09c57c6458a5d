import pytest


def criteria(task):
    return [(criterion.number, criterion.text) for criterion in task.acceptance]


def test_closing_a_task_is_an_event_and_frees_what_waited(codex):
    blocker = codex.task("Blocker")
    waiting, child = codex.task("Waiting", blocked_by=blocker), codex.task("Child", parent=blocker)
    closed = codex.update_task(ref=blocker, status="closed")
    assert closed.closed_at is not None
    assert closed.notices[:2] == [f"Now ready: {waiting}.", f"Its subtasks that are still open: {child}."]
    event = codex.history(ref=blocker).events[-1]
    assert (event.kind, event.actor, event.facts["status"]) == ("task_updated", "codex", "done")
    assert codex.update_task(ref=blocker, status="open").closed_at is None
    assert codex.read(waiting).not_ready == f"waits on {blocker}"


def test_dropping_needs_a_reason_which_goes_when_it_is_reopened(codex):
    ref = codex.task()
    assert "needs a reason" in codex.refused("update_task", ref=ref, status="dropped")
    assert codex.update_task(ref=ref, status="wontfix", reason="Too costly").reason == "Too costly"
    assert "needs a reason" in codex.refused("update_task", ref=ref, clear="reason")
    assert codex.update_task(ref=ref, status="todo").reason == ""
    assert codex.update_task(ref=ref, status="dropped", comment="Still too costly").reason == "Still too costly"
    assert codex.read(ref).entries == []


def test_going_back_leaves_the_status_alone(codex):
    ref = codex.task("Right")
    codex.update_task(ref=ref, title="Wrong", status="done")
    task = codex.update_task(ref=ref, revert_to=1)
    assert (task.title, task.status, codex.read(ref, revision=1).closed_at) == ("Right", "done", None)


def test_a_new_task_comes_last_however_many_were_moved_to_the_end(codex):
    a, b, c = (codex.task(name) for name in "abc")
    for ref, last in [(a, c), (b, a), (c, b)]:
        codex.update_task(ref=ref, after=last)
    d = codex.task("d")
    assert codex.listed() == [a, b, c, d]
    assert "a priority or a position" in codex.refused("update_task", ref=d, priority="urgent", before=a)


@pytest.mark.parametrize(
    "ref", ["null", "SHOP", "SHOP-", "HOP-1", "1", "SHOP-1x", "SHOP-01", "SHOP-11", "SHOP-1 SHOP-2"]
)
def test_a_mistyped_ref_or_a_fragment_changes_nothing(codex, ref):
    task = codex.task()
    assert "ref" in codex.refused("update_task", ref=ref, status="done")
    assert codex.read(task).status == "todo"


def test_a_note_or_an_entry_is_pointed_to_the_right_place(codex):
    task, note = codex.task(), codex.note()
    codex.update_task(ref=task, comment="Hello")
    assert "Use update_note" in codex.refused("update_task", ref=note, status="done")
    assert f"Its task is {task}" in codex.refused("update_task", ref=f"{task}.1", comment="Again")


def test_empty_arguments_wipe_nothing(codex):
    ref = codex.task("Title", context="Context", direction="Direction", acceptance=["One"], tags=["x"])
    before = codex.read(ref)
    empty = dict.fromkeys(["title", "context", "status", "parent", "move_to", "if_revision", "deleted", "clear"], "")
    assert codex.update_task(ref=ref, direction=None, acceptance="[]", tags=[], **empty).outcome == "unchanged"
    assert codex.read(ref) == before


def test_tags_add_untag_removes_and_clear_empties(codex):
    other = codex.task("Other")
    ref = codex.task(context="Context", acceptance="One", tags="a, b", parent=other, blocked_by=other, link=other)
    assert codex.update_task(ref=ref, tags="c", untag="A").tags == ["b", "c"]
    task = codex.update_task(ref=ref, clear="context, acceptance, tags, parent, blocked_by, link")
    assert (task.context, task.acceptance, task.tags, task.links) == ("", [], [], [])
    assert "both given and named in clear" in codex.refused("update_task", ref=ref, clear="context", context="New")


def test_replacing_a_text_needs_the_revision_that_was_read(codex, owner):
    ref = codex.task(context="First")
    owner.update_task(ref=ref, direction="Filling an empty text overwrites nothing", title="Nor is a title a text")
    assert "needs if_revision" in codex.refused("update_task", ref=ref, context="Second")
    assert "revision 2 (owner, just now), not 1" in codex.refused(
        "update_task", ref=ref, context="Second", if_revision=1
    )
    assert codex.update_task(ref=ref, context="Second", if_revision=2).revision == 3


def test_a_criterions_number_is_never_given_to_other_words(codex):
    ref = codex.task(acceptance="- One\n- Two")
    assert criteria(codex.update_task(ref=ref, acceptance=["1. One", "Two", "Three"]))[2] == (3, "Three")
    assert "needs if_revision" in codex.refused("update_task", ref=ref, acceptance=["One"])
    codex.update_task(ref=ref, acceptance=["One"], if_revision=2)
    assert criteria(codex.update_task(ref=ref, acceptance=["Four", "One"])) == [(4, "Four"), (1, "One")]
    codex.update_task(ref=ref, revert_to=1, if_revision=4)
    assert criteria(codex.update_task(ref=ref, acceptance=["One", "Two", "Five"])) == [
        (1, "One"),
        (2, "Two"),
        (5, "Five"),
    ]


def test_comments_are_numbered_entries_and_no_revision(codex, owner):
    ref = codex.task()
    codex.update_task(ref=ref, comment="First")
    assert owner.update_task(ref=ref, comment="Second").revision == 1
    assert [(e.ref, e.created_by, e.text) for e in codex.read(ref).entries] == [
        ("SHOP-1.1", "codex", "First"),
        ("SHOP-1.2", "owner", "Second"),
    ]
    assert codex.read("shop-1.2").text == "Second"
    assert "no entry 3" in codex.refused("get", refs="SHOP-1.3")


def test_the_queue_goes_by_priority_and_then_by_order(codex):
    one, two, three, urgent = *(codex.task(name) for name in "123"), codex.task("4", priority="p0")
    codex.update_task(ref=three, before=one)
    assert codex.listed() == [urgent, three, one, two]
    assert codex.update_task(ref=urgent, after=two).priority == "normal"
    assert codex.listed() == [three, one, two, urgent]
    newest = codex.task("5")
    assert codex.listed()[-1] == newest


def test_the_order_holds_however_often_a_gap_is_halved(codex):
    first, one, other, last = (codex.task(name) for name in "abcd")
    for _ in range(60):
        codex.update_task(ref=other, before=one)
        assert codex.listed() == [first, other, one, last]
        one, other = other, one


def test_a_deleted_task_is_hidden_until_it_is_restored(codex):
    ref = codex.task("Hidden thing")
    waiting = codex.task("Waiting", blocked_by=ref)
    codex.update_task(ref=ref, deleted=True)
    assert (codex.listed(status="all"), codex.listed(status="deleted"), codex.found("hidden")) == ([waiting], [ref], [])
    assert codex.read(waiting).ready
    assert codex.update_task(ref=ref, deleted=True).outcome == "unchanged"
    assert "deleted=false" in codex.refused("update_task", ref=ref, status="done")
    codex.update_task(ref=ref, deleted="false")
    assert (codex.found("hidden"), codex.read(waiting).ready) == ([ref], False)
    assert codex.kinds(ref=ref)[-2:] == ["deleted", "restored"]


def test_a_moved_task_takes_everything_along_and_its_old_ref_resolves(owner):
    note = owner.note()
    ref = owner.task("Plough", link=note)
    owner.update_task(ref=ref, comment="Muddy")
    owner.task("There first", project="FARM")
    assert owner.update_task(ref=ref, move_to="farm").ref == "FARM-2"
    moved = owner.read(ref)
    assert (moved.ref, moved.former_refs, moved.entries[0].ref) == ("FARM-2", [ref], "FARM-2.1")
    assert owner.read(f"{ref}.1").text == "Muddy"
    assert owner.links(note) == [("related", "FARM-2")]
    assert (owner.found("muddy", project="FARM"), owner.found("muddy", project="SHOP")) == (["FARM-2"], [])
    assert owner.kinds(ref="FARM-2") == ["task_created", "linked", "commented", "moved"]


def test_the_reply_says_what_changed_and_what_did_not(codex, owner):
    parent = codex.task("Parent")
    child = codex.task("Child", parent=parent, status="doing")
    assert "already started: codex" in owner.update_task(ref=child, status="doing").notices[0]
    assert codex.text("update_task", ref=child, blocks=parent, tags="x").startswith(f"{child} updated (tags, links)")
    assert "does not change the status, links" in codex.update_task(ref=child, revert_to=1).notices[0]
    assert "(blocked_by, parent); all are removed" in codex.update_task(ref=child, unlink=parent).notices[0]
    codex.update_task(ref=child, status="dropped", reason="Too costly")
    assert "back to revision 1" in codex.text("history", ref=child)
    assert "'Child: Too costly'" in codex.text("history", ref=child)
