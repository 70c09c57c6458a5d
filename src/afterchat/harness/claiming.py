"""The builder's claim on a task: taking it, and giving it up when the run stops."""

import json
from contextlib import chdir

from afterchat import render
from afterchat.domain import limits
from afterchat.domain.harness_words import RESUMED_UNASKED, WHY, Why
from afterchat.harness.replies import uncited
from afterchat.harness.run import Run
from afterchat.schemas.records import EntryOut, RecordOut
from afterchat.schemas.work import Runbook
from afterchat.system import disk


def claim(run: Run, task: RecordOut, starts_from: str | None = None) -> str:
    """Claim the task for the builder, and return the runbook. Somebody else's live claim is never taken."""
    builder = run.roles["builder"].agent
    if run.claimed_ahead == task.ref and task.run and task.run.state == "live" and task.run.actor == builder:
        book: Runbook = run.desk.call("get_runbook", builder, task=task.ref)
        book.started = True
    else:
        is_ours = not task.run or task.run.state == "ended" or task.run.actor in {builder, *run.record.agents}
        book = run.desk.call("start_work", builder, {"starts_from": starts_from}, task=task.ref, takeover=is_ours)
    run.claimed_ahead = None
    book.instructions = _all_instructions(run, book)
    return render.text(book)


def claim_ahead(run: Run) -> None:
    """Claim the task before the set-up and the contract. It would look ready for as long as they take."""
    task = run.desk.read(run.record.task)
    if task.status in ("todo", "doing") and not task.deleted:
        claim(run, task)
        run.claimed_ahead = task.ref


def _all_instructions(run: Run, book: Runbook) -> list[EntryOut]:
    """Instructions lapse with a claim, and each round is a claim of its own. Here they last as long as the run."""
    file = run.folder / f"instructions-{book.task.ref}.json"
    refs = json.loads(file.read_bytes()) if file.exists() else []
    # They are read again, since one may have been purged or undone.
    earlier = [one for one in map(run.desk.read, refs) if not (one.purged or one.withdrawn)]
    found = list({one.ref: one for one in (*earlier, *book.instructions)}.values())
    if found:
        disk.write_private(file, json.dumps([one.ref for one in found]).encode())
    return found


def release(run: Run, why: Why, detail: str = "") -> None:
    """Hand over the builder's task, so that it does not look as if it were being worked on."""
    if "builder" not in run.roles:
        return
    task = run.desk.read(run.record.steps[-1].task if run.record.steps else run.record.task)
    builder = run.roles["builder"].agent
    if task.run and task.run.state != "ended" and task.run.actor == builder:
        where = f"Its work is in {run.worktree.path}."
        run.desk.say(f"The harness stopped in the middle of a round ({why}). {where}")
        lead = "Parked" if run.shift and why not in RESUMED_UNASKED else "The harness stopped"
        cause = uncited(run.masked(" ".join(detail.split()))) or f"{WHY[why].capitalize()}."
        text = f"{lead} in the middle of a round. {cause[: limits.STOP_DETAIL_CHARS]}\n{where}"
        with chdir(run.worktree.path):
            run.desk.call("log_work", builder, task=task.ref, kind="handover", text=text, next_action=_next(run, why))


def _next(run: Run, why: Why) -> str:
    if not run.shift:
        return f"Run `afterchat harness resume {run.record.number}`."
    if why in RESUMED_UNASKED:
        return "Nothing. A dispatcher will continue it."
    return f"Release it to try again: `afterchat task release {run.record.task}`."
