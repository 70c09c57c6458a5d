import asyncio
import os
import signal
from dataclasses import replace

import pytest

from afterchat.errors import Refused
from afterchat.system import liveness
from tests.support.processes import afterchat, stdio_chat
from tests.support.work import InCheckout, let_time_pass


def why(actor, ref):
    """The reason that it is not ready. The lists must agree with `get`."""
    task = actor.read(ref)
    assert (ref in actor.listed(ready=True), ref in actor.listed(ready=False)) == (task.ready, not task.ready)
    assert all(reason in actor.text("list_items", ready=False) for reason in task.waits)
    return task.not_ready


def test_an_ancestor_that_waits_holds_all_below_it(codex):
    blocker = codex.task("Blocker")
    top = codex.task("Top", status="backlog")
    child = codex.task("Child", parent=(middle := codex.task("Middle", parent=top)))
    assert why(codex, child) == f"its ancestor {top} is in the backlog"
    assert why(codex, middle) == f"waits on its open subtask {child}; its parent {top} is in the backlog"
    codex.update_task(ref=top, status="dropped", reason="Not now")
    assert why(codex, child) == f"its ancestor {top} is dropped"
    codex.update_task(ref=top, status="todo", not_before="2999-01-01")
    assert why(codex, child) == f"its ancestor {top} is not before 2999-01-01 00:00"
    codex.update_task(ref=top, clear="not_before", depends_on=blocker)
    assert why(codex, child) == f"its ancestor {top} waits on {blocker}"
    assert f"Now ready: {child}." in codex.text("update_task", ref=blocker, status="done")
    assert f"Now ready: {middle}." in codex.text("update_task", ref=child, status="done")


def test_no_arrangement_of_parents_and_blockers_leaves_all_waiting(codex):
    plan = codex.create_task(project="SHOP", title="Plan", subtasks=["One", "Two"])
    one, two = (subtask.ref for subtask in plan.subtasks)
    codex.update_task(ref=plan.ref, blocked_by=one)
    assert codex.listed(ready=True) == [one, two]
    codex.update_task(ref=plan.ref, blocked_by=codex.task("Outside", blocked_by=two))
    assert codex.listed(ready=True) == [two]
    first = codex.task("First")
    codex.task("Afterwards", parent=first, blocked_by=codex.task("In between", blocked_by=first))
    assert why(codex, first) is None


def test_an_ancestor_that_cannot_be_read_holds_it_without_being_named(owner, outsider):
    ref = owner.task(project="FARM", parent=owner.task("Secret", status="backlog"))
    assert why(outsider, ref) == "it is part of work that waits, and that you cannot read"


def test_a_task_left_blocked_on_a_question_is_ready_once_that_is_answered(owner, codex):
    codex.start_work(task=(ref := codex.task()))
    question = codex.log_work(kind="question", text="Stripe?").ref
    said = codex.text("finish_work", outcome="blocked", summary="Asked", next_action="Go on")
    assert f"not ready: waits for an answer to {question}" in said
    assert why(codex, ref) == f"waits for an answer to {question}"
    reworded = owner.note("Stripe, or Adyen?", kind="question", supersedes=question)
    assert why(codex, ref) == f"waits for an answer to {reworded}"
    owner.log_work(kind="answer", question_ref=reworded, text="Stripe")
    assert why(codex, ref) is None


@pytest.mark.parametrize("how", ["handover", "partial", "silence"])
def test_a_task_left_in_any_way_with_an_open_question_is_not_offered(owner, codex, claude, how):
    codex.start_work(task=(ref := codex.task()))
    question = codex.log_work(kind="question", text="Stripe?").ref
    if how == "handover":
        assert "ready to resume" not in codex.text("log_work", kind="handover", text="Asked", next_action="Go on")
    elif how == "partial":
        codex.finish_work(outcome="partial", summary="Asked", next_action="Go on")
    else:
        let_time_pass(3)
    waits = f"waits for an answer to {question}"
    assert why(claude, ref) == waits
    briefing = claude.text("briefing")
    assert waits in briefing and "ready to resume" not in briefing
    with pytest.raises(Refused, match="No task is ready"):
        claude.start_work()
    owner.log_work(kind="answer", question_ref=question, text="Stripe")
    assert why(claude, ref) is None


@pytest.mark.parametrize("how", ["replaced", "deleted", "undone"])
def test_a_handed_over_task_comes_back_however_its_question_goes(owner, codex, claude, how):
    ref = owner.task()
    owner.start_work(task=ref)
    question = claude.note("Stripe?", kind="question", link=ref)
    owner.log_work(kind="handover", text="Asked", next_action="Go on")

    def queued():
        [task] = owner.get_dispatch_queue(project="SHOP", ready=True, takes_unassigned=True).tasks
        return task.state, task.why

    assert queued() == ("waits", f"waits for an answer to {question}")
    if how == "replaced":
        owner.note("No longer matters", supersedes=question)
    elif how == "deleted":
        owner.update_note(ref=question, deleted=True)
    else:
        owner.undo_agent(name="claude", since="1h", apply=True)
    assert why(codex, ref) is None
    assert queued() == ("ready", "")


def test_not_before_holds_a_task_until_then_and_is_a_field_like_any(owner, codex, time_machine):
    ref = codex.task(not_before="3d")
    assert codex.task(not_before="3d") == ref
    assert why(codex, ref).startswith("not before ")
    codex.update_task(ref=ref, clear="not_before")
    assert why(codex, ref) is None
    codex.update_task(ref=ref, revert_to=1)
    assert "is not a time" in codex.refused("update_task", ref=ref, not_before="soon")
    time_machine.move_to(codex.read(ref).not_before)
    assert why(codex, ref) is None


def test_a_plan_is_one_call(codex):
    earlier = codex.task("Earlier")
    subtasks = [
        {"title": "Form, with cards", "acceptance": ["It shows"], "depends_on": earlier},
        {"title": "Charge", "blocked_by": [1], "subtasks": ["Test it"]},
        {"title": "Receipt", "depends_on": "form, with cards", "blocked_by": "2"},
    ]
    plan = codex.create_task(project="SHOP", title="Checkout", subtasks=subtasks)
    assert [(one.ref, one.parent, one.blocked_by) for one in plan.subtasks] == [
        ("SHOP-3", "SHOP-2", [earlier]),
        ("SHOP-4", "SHOP-2", ["SHOP-3"]),
        ("SHOP-5", "SHOP-4", []),
        ("SHOP-6", "SHOP-2", ["SHOP-4", "SHOP-3"]),
    ]
    urgent = codex.create_task(
        project="SHOP", title="Now", priority="urgent", subtasks=["A", {"title": "B", "priority": "low"}]
    )
    assert [one.priority for one in urgent.subtasks] == ["urgent", "low"]
    assert codex.create_task(project="SHOP", title="Checkout", subtasks=subtasks).outcome == "repeated"
    for wrong, words in (([0], "(1 to 2)"), ([2], "cannot wait on '2'"), ("Nothing", "its exact title")):
        given = ["One", {"title": "Two", "blocked_by": wrong}]
        assert words in codex.refused("create_task", project="SHOP", title="Other", subtasks=given)
    assert "over the limit" in codex.refused(
        "create_task", title="Big", subtasks=[{"title": "A", "subtasks": ["B"] * 200}]
    )


def test_a_start_with_no_task_takes_the_next_that_is_ready(owner, codex, outsider):
    assert "No task is ready" in codex.refused("start_work")
    owner.task("Not codex's to write", project="FARM", priority="urgent")
    second, first = codex.task("Second"), codex.task("First", priority="high")
    assert codex.start_work().task.ref == first
    codex.finish_work(outcome="failed", summary="It would not")
    assert [codex.start_work().task.ref for _ in range(2)] == [second, first]
    assert "No project" in outsider.refused("start_work", project="SHOP")


@pytest.mark.anyio
async def test_of_those_who_ask_for_the_next_at_once_each_gets_another(owner, codex, shop):
    refs = [codex.task(f"Task {number}") for number in range(3)]
    together = asyncio.Barrier(4)

    async def start():
        async with stdio_chat("--agent", "codex", cwd=shop) as chat:
            await chat.briefing()
            await together.wait()
            result = await chat.client.call_tool("start_work", {})
            await together.wait()
            return result.content[0].text.split()[0]

    assert sorted(await asyncio.gather(*(start() for _ in range(4)))) == ["No", *refs]


@pytest.mark.sqlite
@pytest.mark.anyio
async def test_a_task_whose_holder_was_killed_is_ready_at_once(owner, codex, shop):
    ref = codex.task()
    async with stdio_chat("--agent", "codex", cwd=shop) as chat:
        await chat.start_work(task=ref)
        assert ref not in afterchat("task", "ready").stdout
        os.kill(owner.read(ref).run.pid, signal.SIGKILL)
        while "its process is gone, ready to resume" not in afterchat("task", "ready").stdout:
            await asyncio.sleep(0.05)
    owner.update_project(key="SHOP", idle_hours=9)
    assert owner.listed(ready=True) == [ref]


def test_a_holder_whose_client_was_only_restarted_goes_on(owner, codex, shop):
    builder = InCheckout(codex, shop)
    boot, namespace, pid, start = liveness.this_process().split("|")
    builder.caller = replace(codex.caller, process=f"{boot}|another namespace|{pid}|0")
    sandboxed = builder.started("In a sandbox")
    builder.caller = replace(codex.caller, process=f"{boot}|{namespace}|{pid}|{int(start) - 1}")
    ref = builder.started("Its number is another's now")
    assert (builder.listed(ready=True), builder.read(sandboxed).run.state) == ([ref], "live")
    builder.caller = replace(codex.caller, process=liveness.this_process())
    builder.log_work(task=ref, kind="checkpoint", text="Back")
    assert builder.listed(ready=True) == []


def test_a_subtask_comes_after_its_parent_only_while_it_waits_on_it(owner):
    parent = owner.task("Parent")
    between = owner.task("Between", blocked_by=parent)
    subtask = owner.task("Subtask", parent=parent, blocked_by=between)
    assert owner.listed(ready=True) == [parent]
    owner.update_task(ref=between, status="dropped", reason="Not needed")
    assert owner.listed(ready=True) == [subtask]
