from afterchat.store.models import Placement


def test_several_tasks_change_together_and_each_gets_its_event(owner):
    first, second = owner.task(tags="old"), owner.task("Done already", priority="high", tags="new", assignee="me")
    change = {"priority": "high", "tags": "new", "untag": "old", "assignee": "me"}
    result = owner.update_tasks(refs=[first, second, first.lower()], **change)
    assert [(one.ref, one.outcome) for one in result.tasks] == [(first, "updated"), (second, "unchanged")]
    task = owner.read(first)
    assert (task.priority, task.tags, task.assignee) == ("high", ["new"], "owner")
    assert owner.kinds(ref=first)[-1] == "task_updated"
    assert owner.read(second).revision == 1


def test_one_refusal_changes_nothing_and_every_refusal_is_named(owner, codex):
    free, held, theirs = owner.task("Free"), owner.task("Held"), owner.task(project="FARM")
    owner.start_work(task=held)
    error = codex.refused("update_tasks", refs=[free, held, theirs, "SHOP-99"], status="backlog")
    assert "Nothing was changed, because 3 of 4 tasks" in error
    for words in (f"owner is at work on {held}", f"{theirs}: ", "may not write to FARM", "No task SHOP-99"):
        assert words in error
    assert owner.read(free).status == "todo"


def test_a_claim_ends_only_when_that_is_asked_for(owner, codex):
    refs = [owner.task("Free"), owner.task("Held")]
    codex.start_work(task=refs[1])
    owner.update_tasks(refs=refs, priority="low")
    assert "end_claims" in owner.refused("update_tasks", refs=refs, status="backlog")
    assert f"{refs[1]}: That ends the claim of codex" in owner.text(
        "update_tasks", refs=refs, status="backlog", end_claims=True
    )


def test_closing_tells_of_the_loose_ends_of_a_task_without_links(owner):
    refs = [owner.task("Plain"), owner.task("With a box", context="- [ ] Tell the team")]
    plain, with_a_box = owner.update_tasks(refs=refs, status="done").tasks
    assert plain.notices == []
    assert "unchecked: Tell the team" in with_a_box.notices[0]


def test_checks_hold_for_several_tasks_as_for_one(owner, codex):
    refs = [owner.task("One"), owner.task("Two")]
    owner.update_project(key="SHOP", require_review=True)
    assert "Only a person" in codex.refused("update_tasks", refs=refs, status="done", reason="Trust me")
    assert f"The same goes for {refs[1]}" in owner.refused("update_tasks", refs=refs, status="done")
    owner.update_tasks(refs=refs, status="done", reason="Seen by me")
    assert owner.kinds().count("check_overridden") == 2


def test_dropping_keeps_earlier_reasons_and_tells_only_of_what_is_ready_in_the_end(owner):
    blocker, earlier = owner.task("Blocker"), owner.task("Earlier")
    dropped_too, freed = owner.task("Dropped too", blocked_by=blocker), owner.task("Freed", blocked_by=blocker)
    owner.update_task(ref=earlier, status="dropped", reason="A duplicate")
    refs = [blocker, dropped_too, earlier]
    assert "needs a reason" in owner.refused("update_tasks", refs=refs, status="dropped")
    result = owner.update_tasks(refs=refs, status="dropped", reason="Out of scope")
    assert result.tasks[0].notices == [f"Now ready: {freed}."]
    assert [owner.read(ref).reason for ref in refs] == ["Out of scope", "Out of scope", "A duplicate"]


def test_search_and_the_tag_filter_follow_a_change_of_several(owner):
    refs = [owner.task("Paint", tags="walrus"), owner.task("Sweep", tags="walrus")]
    owner.update_task(ref=refs[0], comment="A marmot came by")
    owner.update_tasks(refs=refs, status="dropped", reason="The lighthouse is sold", tags="sold", untag="walrus")
    assert owner.found("walrus", status="all") == []
    assert sorted(owner.found("lighthouse", status="all")) == refs
    assert owner.found("marmot", status="all") == refs[:1]
    assert sorted(owner.listed(tags="sold", status="all")) == refs


def test_reopening_a_task_settles_the_box_that_names_it(owner):
    old = owner.task("Old")
    owner.update_task(ref=old, status="done")
    owner.note("Plan", body=f"- [ ] Redo {old}")
    assert Placement.objects.get().boxes == 1
    owner.update_tasks(refs=[old], status="todo")
    assert Placement.objects.get().boxes == 0


def test_closing_tells_what_follows_by_each_kind_of_link(owner):
    parent, busy = owner.task("Parent"), owner.task("Has a subtask")
    last_subtask = owner.task("Last subtask", parent=parent)
    open_subtask = owner.task("Open subtask", parent=busy)
    asked = owner.task("Asked about")
    first_question = owner.note("Which port?", kind="question", link=asked)
    second_question = owner.note("Which host?", kind="question")
    asking = owner.task("Asks", link=second_question)
    result = owner.update_tasks(refs=[last_subtask, busy, asked, asking], status="done")
    told = [" ".join(one.notices) for one in result.tasks]
    assert f"Now ready: {parent}." in told[0]
    assert f"still open: {open_subtask}." in told[1]
    assert f"open question {first_question}" in told[2]
    assert f"open question {second_question}" in told[3]
