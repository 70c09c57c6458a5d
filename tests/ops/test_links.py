def test_a_link_is_one_fact_that_either_end_shows_and_removes(codex):
    task, note = codex.task(), codex.note()
    codex.update_task(ref=task, link=note)
    assert codex.update_note(ref=note, link=task).outcome == "unchanged"
    assert (codex.links(task), codex.links(note)) == ([("related", note)], [("related", task)])
    codex.update_note(ref=note, unlink=task)
    assert codex.links(task) == []
    assert codex.kinds(ref=task) == ["task_created", "linked", "unlinked"]


def test_blocking_can_be_said_and_unsaid_from_the_blockers_side(codex):
    blocker, waiting = codex.task("Blocker"), codex.task("Waiting")
    codex.update_task(ref=blocker, blocks=waiting)
    assert (codex.links(blocker), codex.read(waiting).blocked_by) == ([("blocks", waiting)], [blocker])
    codex.update_task(ref=blocker, unlink=waiting)
    assert codex.read(waiting).ready


def test_a_child_stays_ready_while_its_parent_waits_on_it(codex):
    parent = codex.task("Parent")
    child = codex.task("Child", parent=parent)
    codex.update_task(ref=parent, blocked_by=child)
    assert codex.listed(ready=True) == [child]


def test_a_circle_of_blockers_is_refused_and_shown(codex):
    one = codex.task("One")
    three = codex.task("Three", blocked_by=codex.task("Two", blocked_by=one))
    assert "SHOP-1 -> SHOP-3 -> SHOP-2 -> SHOP-1" in codex.refused("update_task", ref=one, blocked_by=three)
    assert "itself" in codex.refused("update_task", ref=one, blocked_by=one)
    codex.update_task(ref="SHOP-2", deleted=True)
    assert "circle" in codex.refused("update_task", ref=one, blocked_by=three)


def test_a_task_has_one_parent_and_is_not_its_own_ancestor(codex):
    first, second = codex.task("First"), codex.task("Second")
    child = codex.task("Child", parent=first)
    assert codex.update_task(ref=child, parent=second).parent == second
    assert (codex.links(first), codex.links(second)) == ([], [("subtask", child)])
    assert "circle" in codex.refused("update_task", ref=second, parent=child)
    assert "takes tasks" in codex.refused("update_task", ref=child, parent=codex.note())


def test_a_ref_in_a_text_links_for_as_long_as_it_is_there(codex):
    task = codex.task()
    note = codex.note(body=f"See {task.lower()}, and not SHOP-11, XSHOP-1, SHOP-1-branch or SHOP-N1 itself.")
    assert (codex.links(note), codex.links(task)) == ([("mentions", task)], [("mentioned_by", note)])
    assert "edit the text" in codex.update_note(ref=note, unlink=task).notices[0]
    codex.update_note(ref=note, old_text=task.lower(), new_text="nothing")
    assert codex.links(task) == []


def test_a_mention_in_a_comment_outlasts_edits_of_the_task(codex):
    note = codex.note()
    task = codex.task(context=f"From {note}")
    codex.update_task(ref=task, comment=f"Still true: {note}.")
    codex.update_task(ref=task, clear="context")
    assert codex.links(task) == [("mentions", note)]


def test_a_former_ref_in_a_text_links_to_the_moved_record(owner):
    old = owner.task()
    new = owner.update_task(ref=old, move_to="FARM").ref
    assert owner.links(owner.note(body=f"({old})")) == [("mentions", new)]
