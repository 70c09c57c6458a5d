"""A task's subtasks, as one call gives them."""

from collections.abc import Callable, Sequence

from afterchat.domain import refs
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Invalid
from afterchat.messages import Arg, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.records import links
from afterchat.schemas.tasks import Subtask
from afterchat.store.ledger import Write
from afterchat.store.models import Record


def add(
    write: Write, may: Rights, parent: Record, subtasks: Sequence[Subtask], make: Callable[[Subtask], Record]
) -> list[Record]:
    """Make the subtasks, on all levels. Returns them in their order, each before its own."""
    made: list[Record] = []
    waiting: list[tuple[Record, Subtask, list[Record]]] = []

    def add_level(above: Record, given: Sequence[Subtask]) -> None:
        siblings: list[Record] = []
        for one in given:
            # A parent is not ready, so its priority and its assignee would otherwise count for nothing.
            inherited = {name: getattr(above, name) for name in {"priority", "assignee"} - one.model_fields_set}
            task = make(one.model_copy(update=inherited))
            links.add(write, may, task, "parent", above)
            made.append(task)
            siblings.append(task)
            waiting.append((task, one, siblings))
            add_level(task, one.subtasks)

    add_level(parent, subtasks)
    for task, one, siblings in waiting:
        for named in one.blocked_by:
            links.add(write, may, task, "blocked_by", _blocker(may, task, named, siblings, made))
    return made


def _blocker(may: Rights, task: Record, named: str, siblings: list[Record], made: list[Record]) -> Record:
    title = " ".join(named.split()).casefold()
    titled = [one for one in siblings if one.title.casefold() == title]
    titled = titled or [one for one in made if one.title.casefold() == title]
    number = named.strip().removeprefix("#")
    if number.isdecimal() and len(number) < 9 and 1 <= int(number) <= len(siblings):
        found = siblings[int(number) - 1]
    elif len(titled) == 1:
        [found] = titled
    elif refs.parse(named):
        return lookup.live_record(may, named, "task", role="blocked_by")
    else:
        found = task
    if found == task:
        fault = f"{quoted(task.title)} cannot wait on {quoted(named)}"
        how = f"another subtask's number in its list (1 to {len(siblings)}), its exact title, or a task's ref"
        raise Invalid(say("{}: {}. Nothing was saved. Give {}.", Arg("subtasks"), fault, how))
    return found
