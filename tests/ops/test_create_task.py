from datetime import timedelta

from afterchat.store.models import Record


def test_a_task_keeps_all_that_it_was_given(codex):
    parent, blocker, note = codex.task("Parent"), codex.task("Blocker"), codex.note()
    ref = codex.task(
        "Pay by card",
        context="Customers ask.",
        direction="Use the hosted form.",
        acceptance=["A payment goes through", "A refusal is shown"],
        priority="high",
        tags=["Pay", "#web"],
        parent=parent,
        blocked_by=[blocker],
        link=[note],
    )
    task = codex.read(ref)
    assert (task.ref, task.status, task.priority, task.tags) == ("SHOP-3", "todo", "high", ["pay", "web"])
    assert (task.context, task.direction, task.created_by) == ("Customers ask.", "Use the hosted form.", "codex")
    assert [(c.number, c.text) for c in task.acceptance] == [(1, "A payment goes through"), (2, "A refusal is shown")]
    assert codex.links(ref) == [("parent", parent), ("blocked_by", blocker), ("related", note)]
    assert codex.kinds(ref=ref) == ["task_created", "linked", "linked", "linked"]


def test_the_ref_of_a_deleted_purged_or_moved_task_is_not_given_again(owner):
    owner.update_task(ref=owner.task("One"), deleted=True)
    owner.purge(ref=owner.task("Two"))
    owner.update_task(ref=owner.task("Three"), move_to="FARM")
    assert owner.task("Four") == "SHOP-4"


def test_the_same_call_within_a_minute_returns_the_first_task(codex, owner):
    first = codex.task("Same")
    again = codex.create_task(project="shop", title="Same")
    assert (again.ref, again.outcome) == (first, "repeated")
    assert codex.kinds(event="task_created") == ["task_created"]


def test_another_actor_other_words_or_a_later_minute_make_another_task(codex, owner):
    refs = [
        codex.task("Same"),
        owner.task("Same"),
        codex.task("Same", context="More"),
        owner.task("Same", project="FARM"),
    ]
    Record.objects.update(created_at=Record.objects.first().created_at - timedelta(seconds=61))
    assert len({*refs, codex.task("Same")}) == 5


def test_a_deleted_task_can_be_made_again_at_once(codex):
    codex.update_task(ref=codex.task("Same"), deleted=True)
    assert codex.task("Same") == "SHOP-2"


def test_a_bad_link_leaves_nothing_behind(codex):
    assert "No task SHOP-9" in codex.refused("create_task", project="SHOP", title="Orphan", blocked_by="SHOP-9")
    assert codex.found("orphan") == []
    assert codex.task() == "SHOP-1"


def test_without_a_project_it_is_refused_with_the_choices(owner, codex):
    assert "one of FARM, GLOBAL, SHOP" in owner.refused("create_task", title="Lost")
    assert "one of SHOP)" in codex.refused("create_task", title="Lost")
    assert "one project" in owner.refused("create_task", title="Lost", project="all")
    assert "No project 'SHOPS'" in owner.refused("create_task", title="Lost", project="shops")


def test_the_limits_hold_to_the_character_and_the_byte(codex):
    assert len(codex.read(codex.task("я" * 500, context="я" * 2**19)).context) == 2**19
    assert "limit of 500" in codex.refused("create_task", project="SHOP", title="x" * 501)
    assert "limit of 1 MB" in codex.refused("create_task", project="SHOP", title="x", context="я" * 2**19 + "x")
    assert "title is required" in codex.refused("create_task", project="SHOP", title=" \n")


def test_a_task_cannot_begin_dropped(codex):
    assert "needs a reason" in codex.refused("create_task", project="SHOP", title="x", status="dropped")
