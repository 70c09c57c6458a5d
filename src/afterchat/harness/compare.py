"""One task, with one part changed at a time. Each variant has a copy of the task, and the same judge."""

import hashlib
from typing import Any

from afterchat.domain.harness_words import Why
from afterchat.errors import Invalid
from afterchat.harness import loop, planning, roles
from afterchat.harness.options import Options
from afterchat.harness.run import Desk, Stop
from afterchat.schemas.harness import HarnessRun

_UNFINISHED = (None, "interrupted", "killed", "limit", "stopped")
_JUDGING = {"mode": "judge", "review": "each", "max_rounds": 1} | dict.fromkeys(("planner", "max_minutes", "max_cost"))
_PARTS = "planner, contract, review, review=end, context, builder=COMMAND or reviewer=COMMAND"


def variants(options: Options) -> dict[str, dict[str, Any]]:
    other = "continued" if options.context == "fresh" else "fresh"
    review = ("with review", {"review": "each"}) if options.review == "none" else ("no review", {"review": "none"})
    known: dict[str, tuple[str, dict[str, Any]]] = {
        "contract": (f"{'no' if options.contract else 'with a'} contract", {"contract": not options.contract}),
        "review": review,
        "context": (f"{other} context", {"context": other}),
    }
    if options.planner:
        when = "end" if options.review == "each" else "each"
        known |= {"planner": ("no planner", {"planner": None}), f"review={when}": (f"review: {when}", {"review": when})}
    found: dict[str, dict[str, Any]] = {"baseline": {}}
    for at, part in enumerate(options.vary or known, 1):
        role, _, command = part.partition("=")
        if role in ("builder", "reviewer") and command.strip():
            found[f"{role} {at}: {roles.label(command)}"] = {role: command}
        elif part in known:
            name, changes = known[part]
            found[name] = changes
        else:
            raise Invalid(f"--vary takes {_PARTS}. planner and review=end need --planner.")
    return found


def compare(desk: Desk, record: HarnessRun) -> None:
    options = loop.options_of(desk, record)
    with loop.task_lock(desk, record.task):
        why: Why = "compared"
        try:
            for variant, changes in variants(options).items():
                trial = _run_variant(desk, record, variant, options.model_copy(update={"mode": "run", **changes}))
                if offered := next((one.commit for one in trial.rounds if one.number == trial.best), None):
                    _run_variant(
                        desk,
                        record,
                        variant,
                        options.model_copy(update=_JUDGING | {"base": offered, "built_from": options.base}),
                    )
        except Stop as stop:
            why = stop.why
        desk.call("stop_harness", run=record.number, why=why)


def _run_variant(desk: Desk, whole: HarnessRun, variant: str, options: Options) -> HarnessRun:
    key = hashlib.sha256(f"{whole.key} {options.mode} {variant}".encode()).hexdigest()[:32]
    before = part = loop.begin(desk, options, whole.task, key, part_of=whole.number, variant=variant)
    if part.stopped in _UNFINISHED or (part.stopped == "failed" and not desk.read(part.task).deleted):
        loop.save(desk, key, options)
        part = loop.execute(desk, part)
        # A client that is logged out says nothing about a variant. One that fails again when it is resumed has lost.
        if part.stopped == "failed" and (options.mode == "judge" or before.stopped != "failed"):
            raise Stop("failed")
        if part.stopped == "stopped":
            raise Stop("stopped")
    _clear_away(desk, part)
    return part


def _clear_away(desk: Desk, part: HarnessRun) -> None:
    """Delete a variant's tasks, notes and worktree, or the next could read them and the board would fill up."""
    if desk.read(part.task).deleted:
        return
    tasks = [one.ref for one in planning.subtasks(desk, part.task)] + [part.task]
    for ref in {link.ref for task in tasks for link in desk.read(task).links if "-N" in link.ref}:
        note = desk.read(ref)
        if note.created_at >= part.started_at and note.created_by != part.started_by:
            desk.call("update_note", ref=ref, deleted=True)
    for ref in tasks:
        desk.call("update_task", ref=ref, deleted=True)
    worktree = desk.worktree(part)
    worktree.empty()
    worktree.remove()
