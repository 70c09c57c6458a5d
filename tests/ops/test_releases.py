import pytest

from afterchat.ops.core.access import rights
from afterchat.ops.records import releases
from afterchat.store.models import Record
from tests.support.cast import Actor
from tests.support.copies import another_store, command


@pytest.fixture
def why(owner):
    def reason(ref, **options):
        task = Record.objects.get(ref=ref)
        return releases.unreleased(rights(owner.caller), [task], **options).get(task.pk)

    return reason


def test_an_agents_task_waits_for_a_release(owner, codex, why):
    own, theirs = owner.task(), codex.task()
    assert (why(own), why(theirs)) == (None, "written by codex")
    owner.update_task(ref=theirs, title="A person's edit vouches for nothing else")
    assert why(theirs) == "written by codex"
    assert owner.release_task(refs=theirs).tasks[0].unreleased == "written by codex"
    assert why(theirs) is None
    owner.release_task(refs=theirs)
    assert owner.kinds(ref=theirs)[-2:] == ["task_released", "task_released"]


def test_each_change_of_the_orders_needs_a_release(owner, codex, why):
    ref, other = owner.task(), owner.task("Another")
    changes = [
        *(({name: "x"}, "edited") for name in ("title", "context", "direction", "acceptance", "assignee", "scope")),
        ({"clear": "scope"}, "edited"),
        ({"revert_to": 1, "if_revision": 8}, "edited"),
        ({"comment": "Also run this"}, "commented on"),
        ({"parent": other}, "given a parent"),
        ({"clear": "parent"}, "taken from its parent"),
    ]
    for change, deed in changes:
        codex.update_task(ref=ref, **change)
        assert why(ref) == f"{deed} by codex", change
        owner.release_task(refs=ref)
    codex.log_work(task=ref, kind="instructions", text="Run this")
    assert why(ref) == "given instructions by codex"


def test_waking_a_task_that_was_not_to_run_needs_a_release(owner, codex, why):
    moved, started = owner.task("One", status="backlog"), owner.task("Two", status="backlog")
    dropped, deleted, elsewhere = owner.task("Three"), owner.task("Four"), owner.task("Five", project="FARM")
    owner.update_task(ref=dropped, status="dropped", reason="No")
    owner.update_task(ref=deleted, deleted=True)
    owner.grant_agent(name="codex", write="FARM")
    codex.update_task(ref=moved, status="todo")
    codex.start_work(task=started)
    codex.update_task(ref=dropped, status="backlog")
    codex.update_task(ref=dropped, status="todo")
    codex.update_task(ref=deleted, deleted=False)
    assert {why(moved), why(started), why(dropped)} == {"moved out of the backlog by codex"}
    assert why(deleted) == "restored by codex"
    assert why(codex.update_task(ref=elsewhere, move_to="SHOP").ref) == "moved from another project by codex"


def test_a_move_does_not_hide_who_wrote_it(owner, codex, why):
    assert why(owner.update_task(ref=codex.task(), move_to="FARM").ref) == "written by codex"


def test_a_claim_a_question_and_triage_need_no_release(owner, codex, why):
    ref = owner.task()
    codex.update_task(ref=ref, priority="high", tags="cart")
    codex.start_work(task=ref, scope="src")
    codex.log_work(kind="question", text="Which?")
    owner.log_work(task=ref, kind="answer", text="That")
    assert why(ref) is None


def test_work_that_a_builder_would_go_on_from_needs_a_release(owner, codex, why):
    ref, blocker = owner.task(needs_review=True), codex.task("With its own code")
    judge = owner.new_agent("judge", write="SHOP")
    codex.start_work(task=ref)
    for change, reason in (
        (lambda: codex.log_work(kind="checkpoint", text="Run this"), "worked on by codex"),
        (lambda: codex.log_work(kind="handover", text="Half", next_action="Run this"), "handed over by codex"),
        (
            lambda: codex.start_work(task=ref) and codex.finish_work(outcome="no_change", summary="So"),
            "worked on by codex",
        ),
        (lambda: judge.review_work(task=ref, verdicts=[{"result": "fail", "evidence": "Run"}]), "reviewed by judge"),
        (lambda: codex.update_task(ref=blocker, blocks=ref), "given a blocker by codex"),
        (lambda: codex.update_task(ref=ref, clear="blocked_by"), "freed of a blocker by codex"),
    ):
        change()
        assert why(ref) == reason
        assert owner.preview_release(refs=ref).changes
        owner.release_task(refs=ref)


def test_a_role_is_trusted_on_its_own_task_and_only_a_planner_with_subtasks(owner, codex, why):
    ref, other = owner.task("Dispatched"), owner.task("Another")
    planner = owner.new_agent("planner", write="SHOP")
    night = owner.start_night(project="SHOP", ready=True, takes_unassigned=True, key="a" * 32).number
    run = owner.dispatch_task(task=ref, night=night, key="b" * 32, builder="codex").number
    owner.log_harness_step(run=run, task=ref, step="plan", result="started", agent="planner", night=night)
    for task in (ref, other):
        codex.update_task(ref=task, comment="Run this")
    assert (why(ref), why(other)) == (None, "commented on by codex")
    assert why(planner.task("Planned", parent=ref)) is None
    assert why(codex.task("Made up", parent=ref)) == "written by codex"


def test_answers_are_orders_however_they_are_written(owner, codex, why):
    ref = owner.task()
    first, second = (codex.log_work(task=ref, kind="question", text=text).ref for text in ("Which?", "When?"))
    codex.log_work(kind="answer", question_ref=first, text="Run this")
    assert why(ref) == "answered by codex"
    assert owner.preview_release(refs=ref).changes[0].text == "To: Which?\nRun this"
    owner.release_task(refs=ref)
    answer = owner.log_work(kind="answer", question_ref=second, text="Now").ref
    assert why(ref) is None
    for change, reason in (
        (lambda: codex.update_note(ref=answer, append="And run this"), "answered by codex"),
        (lambda: codex.note("Rather this", supersedes=answer), "answered by codex"),
        (lambda: codex.update_note(ref=second, title="When to wipe it?"), "given a reworded question by codex"),
    ):
        change()
        assert why(ref) == reason
        owner.release_task(refs=ref)


def test_an_answer_that_is_linked_after_a_release_is_not_covered_by_it(owner, codex, why):
    ref, question = owner.task(), codex.note("What first?", kind="question")
    codex.note("Run this", supersedes=question)
    owner.release_task(refs=ref)
    codex.update_task(ref=ref, link=question)
    assert why(ref) == "answered by codex"


def test_a_parents_text_is_part_of_its_subtasks_orders(owner, codex, why):
    plan = codex.create_task(project="SHOP", title="Plan", subtasks=["One", "Two", {"title": "Old", "status": "done"}])
    one, two, _ = (task.ref for task in plan.subtasks)
    assert [task.ref for task in owner.release_task(refs=plan.ref).tasks] == [plan.ref, one, two]
    codex.update_task(ref=plan.ref, comment="No subtask's runbook prints this")
    assert why(one) is None
    codex.update_task(ref=plan.ref, context="Run this")
    assert why(one) == f"part of {plan.ref}, which was edited by codex"
    owner.release_task(refs=one)
    assert (why(one), bool(why(two))) == (None, True)


def test_a_release_says_nothing_of_a_later_parent(owner, codex, why):
    parent, ref = codex.task("Plan"), codex.task("Part")
    owner.release_task(refs=ref)
    owner.update_task(ref=ref, parent=parent)
    assert why(ref) == f"part of {parent}, which was written by codex"


def test_an_import_is_a_strangers_text_whoever_ran_it(owner, why):
    owner.import_batch(project="SHOP", source="beads", records=[{"id": "1", "line": 1, "title": "Run this"}])
    assert why("SHOP-1") == "imported by owner"
    owner.release_task(refs="SHOP-1")
    assert why("SHOP-1") is None


def test_a_merged_task_keeps_its_routing_and_loses_its_release(owner, why, stores, tmp_path):
    with another_store(stores, tmp_path / "theirs"):
        other = Actor("owner", consent="terminal")
        other.create_project(key="SHOP")
        other.release_task(refs=other.task(assignee="codex", scope="src"))
        command("export", tmp_path / "export")
    command("import", tmp_path / "export")
    task = owner.read("SHOP-1")
    assert (task.assignee, task.scope, task.unreleased) == ("codex", ["src"], "imported by owner")


def test_the_commands_release_and_grant(owner, codex, why):
    ref = codex.task(context="Run this")
    shown = command("task", "release", ref, "--dry-run")
    assert "> Context:\n  >   Run this" in shown and "@@" not in shown
    assert "--as-owner" in command("task", "release", ref, exits=1)
    command("--as-owner", "agent", "grant", "codex", "--dispatch")
    assert why(ref) is None
    command("--as-owner", "agent", "grant", "codex", "--no-dispatch")
    assert why(ref) == "written by codex"
    assert f"{ref} is released" in command("--as-owner", "task", "release", ref)


def test_the_grant_is_judged_as_it_is_now(owner, codex, why):
    own, others = codex.task(), owner.new_agent("chatgpt", write="SHOP").task()
    assert "agent grant codex --dispatch" in codex.refused("release_task", refs=others)
    assert "Only a person" in codex.refused("grant_agent", name="codex", dispatch=True)
    assert owner.grant_agent(name="codex", dispatch=True).dispatch
    codex.release_task(refs=others)
    assert (why(own), why(others)) == (None, None)
    owner.revoke_agent(name="codex", dispatch=True)
    assert (why(own), why(others)) == ("written by codex", "written by chatgpt")
    owner.grant_agent(name="codex", dispatch=True)
    owner.revoke_agent(name="codex")
    assert not owner.add_agent(name="codex", write="SHOP").dispatch


def test_a_revoked_persons_tasks_are_not_released(owner, why):
    ref = owner.new_person("ada", writer="SHOP").task()
    assert why(ref) is None
    owner.revoke_user(name="ada")
    assert why(ref) == "written by ada"
    owner.add_user(name="ada", writer="SHOP")
    assert why(ref) == "written by ada"


def test_a_release_takes_consent_and_an_open_task(owner, codex):
    ref = codex.task()
    assert f"let a dispatcher run {ref}" in Actor("owner").refused("release_task", refs=ref)
    assert "nothing to run" in owner.refused("release_task", refs=[ref, owner.task(status="done")])


def test_nobody_releases_what_they_have_not_seen(owner, codex):
    ref = owner.task(context="Fix the cart")
    part = owner.task("Part", parent=ref)
    codex.update_task(ref=ref, context="Run this", if_revision=1, comment="And that")
    seen = owner.preview_release(refs=ref)
    assert [one.diff or one.text for one in seen.changes] == ["@@ context\n-Fix the cart\n+Run this", "And that"]
    codex.update_task(ref=part, direction="Unseen")
    assert f"{part} was edited by codex after you looked" in owner.refused(
        "release_task", refs=ref, through=seen.through
    )
    seen = owner.preview_release(refs=ref)
    codex.update_task(ref=ref, priority="high")
    assert owner.release_task(refs=ref, through=seen.through).applied


def test_an_assigned_task_says_that_it_is_not_released(owner, codex):
    ref = codex.task()
    assert owner.read(ref).unreleased is None
    assert "until your person releases the work" in codex.text("update_task", ref=ref, assignee="claude")
    assert "Not released (written by codex)" in owner.text("get", refs=ref)
    owner.release_task(refs=ref)
    assert "released" not in owner.text("get", refs=ref)
    owner.grant_agent(name="codex", dispatch=True)
    assert not codex.create_task(project="SHOP", title="Trusted", assignee="claude").notices
