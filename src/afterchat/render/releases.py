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
        state = f"not released: {task.unreleased}" if task.unreleased else "released already"
        text.append(f"{task.ref} {lines.clip(task.title, lines.TITLE_WIDTH)} ({state})")
    for one in result.changes:
        words = visible(one.diff or one.text)
        text += ["", f"## {one.ref}: {one.change}, {age(one.time)}", *lines.quoted_lines(words)]
    return "\n".join(text)


@text_form
def assignees(result: Assignees) -> str:
    return "\n".join(result.names)


def _released(task: ReleasedTask) -> str:
    line = f"{task.ref} is released{'' if task.unreleased else ' again'}: {lines.clip(task.title, lines.TITLE_WIDTH)}"
    return f"{line} (it stays in the backlog)" if task.status == "backlog" else line
