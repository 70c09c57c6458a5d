"""Adding to a runbook what bears on its task, though nobody has linked it."""

import logging

from afterchat.domain import limits, refs
from afterchat.domain.caller import Caller
from afterchat.errors import AfterchatError
from afterchat.ops.core import lookup, usage
from afterchat.ops.core.access import rights, without_unaccepted
from afterchat.ops.core.faults import explaining_faults
from afterchat.ops.recall import on_text
from afterchat.schemas.recall import Recalled
from afterchat.schemas.work import Runbook
from afterchat.schemas.workspaces import NewWorkspace

logger = logging.getLogger(__name__)


def add(caller: Caller, book: Runbook) -> None:
    """Search for the task's own text. The claim is made by now, so no failure here may fail the call."""
    if book.is_widened:
        return
    try:
        with explaining_faults():
            _add(caller, book)
    except Exception as error:
        if not isinstance(error, AfterchatError):
            logger.exception("Recalling for %s failed", book.task.ref)
        book.notices.append("Related records could not be looked for. Use search before deciding.")


def add_for_a_workspace(caller: Caller, made: NewWorkspace) -> None:
    if made.runbook:
        add(caller, made.runbook)


def _add(caller: Caller, book: Runbook) -> None:
    may = without_unaccepted(rights(caller), book.task.project)
    task = lookup.live_record(may, book.task.ref, "task", role="task")
    notes = (*book.facts, *book.constraints, *book.questions, *book.answers)
    has = {task.ref, *(one.ref for one in (*notes, *book.built_on))}
    has.update(link.ref for link in book.others)
    found = on_text.about(may, task.project_id, task.written(), but=task.pk)
    offers = [one for one in found if one.item.ref not in has and not _is_its_own_commit(one.item, task.ref)]
    book.recalled = [one.item for one in offers[: limits.RECALLED]]
    if book.started:
        usage.offered([one.record for one in offers[: limits.RECALLED] if one.record], "runbook")


def _is_its_own_commit(item: Recalled, task: str) -> bool:
    return item.type == "commit" and task in refs.mentioned(f"{item.title}\n{item.text}")
