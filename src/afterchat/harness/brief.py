"""What a reviewer is told of a task. It has none of the timeline, where the builder says how well it went."""

from typing import Any

from afterchat.domain import long_texts
from afterchat.harness.run import Run
from afterchat.render import lines

_MOST_NOTES, _NOTE_CHARS = 5, 20_000


def for_the_reviewer(run: Run, task: Any) -> str:
    criteria = "\n".join(f"{one.number}. {one.text}" for one in task.acceptance) or f"1. {task.title}"
    parts = [f"# {task.title}", *long_texts.filled(task).values(), f"Acceptance criteria:\n{criteria}"]
    if task.standing and task.standing.proof == "check_changed":
        changed = ", ".join(task.standing.named)
        parts.append(f"The work changed its own check, in {changed}, and fails it as it was. Judge that change too.")
    answers = run.desk.call("history", ref=task.ref, event="question_resolved").events[-_MOST_NOTES:]
    specs = [one.ref for one in run.desk.read(run.record.task).links if "-N" in one.ref and not one.superseded]
    builder = run.roles["builder"].agent
    notes = (
        run.desk.read(ref) for ref in dict.fromkeys([*(one.target for one in answers if one.kind != "linked"), *specs])
    )
    told = [one for one in notes if not one.deleted and builder not in (one.created_by, one.updated_by)]
    for note in [one for one in told if "contract" not in one.tags][: 2 * _MOST_NOTES]:
        rest = f"… (`afterchat show {note.ref}` has the rest)" if len(note.body) > _NOTE_CHARS else ""
        asked = lines.aside(lines.question(note.answers, 500)) if note.answers else ""
        parts.append(f"## {note.ref}, by {note.created_by}: {note.title}{asked}\n\n{note.body[:_NOTE_CHARS]}{rest}")
    return "\n\n".join(filter(None, parts))
