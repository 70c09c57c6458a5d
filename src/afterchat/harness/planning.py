"""From a request to a spec and ordered tasks, and from those to the order of work."""

from typing import Any

from afterchat.domain import long_texts
from afterchat.domain.limits import PAGE_ITEMS
from afterchat.harness.replies import Reply
from afterchat.harness.run import Desk, Run


def subtasks(desk: Desk, task: str) -> list[Any]:
    """A task's subtasks in the order of the queue, but each after those that it waits on."""
    found = desk.call("list_items", project=task.partition("-")[0], parent=task, status="all", limit=PAGE_ITEMS).items
    by_ref = {one.ref: one for one in found if one.status != "dropped"}
    ordered: dict[str, Any] = {}
    while waiting := [one for one in by_ref.values() if one.ref not in ordered]:
        # The store refuses a circle of blockers, so one of them is free.
        free = next(one for one in waiting if all(ref in ordered or ref not in by_ref for ref in one.blocked_by))
        ordered[free.ref] = free
    return list(ordered.values())


def plan(run: Run) -> None:
    desk, task = run.desk, run.record.task
    planner = run.roles["planner"]
    if run.steps(task, "plan", "done"):
        return

    def spec() -> str | None:
        notes = (desk.read(link.ref) for link in desk.read(task).links if "-N" in link.ref)
        return next((one.ref for one in notes if one.created_by == planner.agent and one.body), None)

    def what_is_missing(_: Reply) -> str:
        parts = [desk.read(one.ref) for one in subtasks(desk, task)]
        faults = [] if spec() else [f"No spec is linked to {task}."]
        if not parts:
            faults.append(f"{task} has no subtasks.")
        return " ".join(faults + [f"{one.ref} has no acceptance criteria." for one in parts if not one.acceptance])

    def prompt() -> tuple[str, dict[str, Any]]:
        asked = desk.read(task)
        paragraphs = [asked.title, *long_texts.filled(asked).values(), *(one.text for one in asked.acceptance)]
        return "plan", {"project": asked.project, "request": "\n\n".join(filter(None, paragraphs))}

    with run.only_looking(run.options.base):
        reply = run.turn("plan", planner, task, "plan", prompt, what_is_missing)
    run.log(task, "plan", "done", reply, agent=planner.agent, note=spec())
