"""What a release vouches for, and what it has done."""

from afterchat.domain.times import age
from afterchat.render import lines
from afterchat.render.forms import text_form
from afterchat.schemas.releases import Assignees, Release, ReleasedTask
from afterchat.text.controls import visible


@text_form
def release(result: Release) -> str:
    if result.applied:
        return "\n".join(map(_released, result.tasks))
    text = []
    for task in result.tasks:
        text.append(f"{task.ref} {lines.clip(task.title, lines.TITLE_WIDTH)} ({_state(task)})")
    for one in result.changes:
        words = visible(_without_marks(one.diff) if one.is_new else one.diff or one.text)
        text += ["", f"## {one.ref}: {one.change}, {age(one.time)}", *lines.quoted_lines(words)]
    return "\n".join(text)


@text_form
def assignees(result: Assignees) -> str:
    return "\n".join(result.names)


def _state(task: ReleasedTask) -> str:
    if task.unreleased:
        return f"not released: {task.unreleased}"
    return "its last run stopped unfinished" if task.is_retry else "released already"


def _without_marks(diff: str) -> str:
    """Turn a diff that only adds into plain text, with each field's lines indented under its name."""
    rows = diff.split("\n")
    return "\n".join(f"{row[3:].capitalize()}:" if row.startswith("@@ ") else f"  {row[1:]}" for row in rows)


def _released(task: ReleasedTask) -> str:
    again = "" if task.unreleased else " again"
    how = " for another try" if task.is_retry else again
    line = f"{task.ref} is released{how}: {lines.clip(task.title, lines.TITLE_WIDTH)}"
    return f"{line} (it stays in the backlog)" if task.status == "backlog" else line
