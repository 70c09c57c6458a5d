"""The answer to a change of several tasks."""

from collections import defaultdict

from afterchat.messages import worded
from afterchat.render import lines
from afterchat.render.forms import text_form
from afterchat.schemas.tasks import UpdatedTasks
from afterchat.text.plurals import counted

_REFS_WIDTH = 600


@text_form
def updated_tasks(result: UpdatedTasks) -> str:
    by_outcome = defaultdict(list)
    for task in result.tasks:
        by_outcome[task.outcome + lines.aside(", ".join(task.changed))].append(task.ref)
    text = [
        f"{counted(len(refs), 'task')} {outcome}: {lines.listed(refs, _REFS_WIDTH)}"
        for outcome, refs in by_outcome.items()
    ]
    text += [f"{task.ref}: {worded(notice)}" for task in result.tasks for notice in task.notices]
    return "\n".join([*text, *result.notices])
