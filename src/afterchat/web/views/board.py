"""Tasks, as columns and as a list."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from afterchat.background import looking
from afterchat.domain import refs
from afterchat.domain.limits import PAGE_ITEMS, TASKS_AT_ONCE
from afterchat.domain.names import NOBODY
from afterchat.domain.vocabulary import OPEN_STATUSES, some_of
from afterchat.errors import Invalid, NotFound
from afterchat.messages import say
from afterchat.schemas.reading import Listing, ListItems
from afterchat.schemas.records import HAS_LOOSE_ENDS, Item
from afterchat.schemas.tasks import UpdatedTask
from afterchat.text.plurals import counted
from afterchat.web import answers
from afterchat.web.calls import asked, call, number, posted
from afterchat.web.frame import Frame
from afterchat.web.views import tag_filter

_FILTERS = ("priority", "tags", "ready", "parent", "assignee")
_CARDS, _ROWS, _MORE = 20, 50, 100
# So many tasks are seen without scrolling away from the field in which new ones are typed.
_IN_SIGHT = 4
_MOST_LIFTED = 10
_MOST_NAMED = 5
_LIFTED_FOR = timedelta(minutes=15)
# The statuses that a task can be given as it is added, with the usual one first.
_OF_A_NEW_TASK = {"open": "todo", "all": "todo", "todo": "todo", "backlog": "backlog", "doing": "doing"}


class Row(NamedTuple):
    """A task in a list. If it stands at the top and not in its place, `lifted` says why: added or moved."""

    task: Item
    lifted: str = ""


def _of_filters(request: HttpRequest, frame: Frame, filters: dict[str, str]) -> dict[str, Any]:
    choices = call(request, "list_assignees", project=frame.project).names
    if filters.get("assignee", NOBODY) not in (*choices, NOBODY):
        choices.append(filters["assignee"])
    return {"filters": filters, "assignees": choices, "new_status": _new_status(filters), "at_once": TASKS_AT_ONCE}


def _new_status(filters: dict[str, str]) -> str | None:
    """Give the status with which a new task fits the filters. No new task fits a list of finished ones."""
    wanted = ListItems.parse(filters)
    if wanted.merged is not None:
        return None
    return next((status for name, status in _OF_A_NEW_TASK.items() if name in wanted.status), None)


def _just_touched(request: HttpRequest, frame: Frame) -> list[Row]:
    """Find the tasks that the reader has just added or moved on this page, the latest first."""
    found = []
    for why in ("added", "moved"):
        named = request.GET.get(why, "").split()[-_MOST_LIFTED:]
        tasks_named = [ref for ref in named if (parsed := refs.parse(ref)) and parsed.type == "task"]
        wanted = tasks_named[::-1]
        if wanted:
            with suppress(NotFound):
                found += [Row(task, why) for task in call(request, "get", refs=wanted).items if task.type == "task"]
    since = timezone.now() - _LIFTED_FOR
    ours = [row for row in found if frame.project in (None, row.task.project)]
    return [row for row in ours if row.task.updated_at > since and not row.task.deleted]


def _queue(request: HttpRequest, name: str, limit: int, found: Listing, touched: Sequence[Row]) -> dict[str, Any]:
    """Describe one list of tasks. `name` is the parameter that says how many of them are shown."""
    shown = [task.ref for task in found.items]
    lifted = {}
    for row in touched:
        if row.task.ref not in (shown[:_IN_SIGHT] if row.lifted == "added" else shown):
            lifted[row.task.ref] = row
    in_place = [Row(task) for task in found.items if isinstance(task, Item) and task.ref not in lifted]
    rows = [*lifted.values(), *in_place]
    query = request.GET.copy()
    query[name] = str(limit + _MORE)
    return {
        "name": name,
        "limit": limit,
        "found": found,
        "rows": rows,
        "hidden": max(len(shown) + found.remaining - len(rows), 0),
        "more": f"?{query.urlencode()}" if limit < PAGE_ITEMS else None,
    }


def _limit(request: HttpRequest, name: str, usual: int) -> int:
    return min(number(request, name) or usual, PAGE_ITEMS)


@answers.reading
def board(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "Board", looks=True)
    filters = tag_filter.completed(frame, "task", asked(request, *_FILTERS))
    touched = _just_touched(request, frame)
    columns = []
    for status in (*OPEN_STATUSES, "done"):
        limit = _limit(request, status, _CARDS)
        order = "recent" if status == "done" else "usual"
        found = call(request, "list_items", project=frame.project, status=status, limit=limit, order=order, **filters)
        ours = [row for row in touched if row.task.status == status]
        columns.append({"status": status} | _queue(request, status, limit, found, ours))
    return frame.show("board.html", {"columns": columns} | _of_filters(request, frame, filters))


@answers.reading
def tasks(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "Board", looks=True)
    filters = tag_filter.completed(frame, "task", asked(request, *_FILTERS, "status", "order"))
    limit = _limit(request, "rows", _ROWS)
    found = call(request, "list_items", project=frame.project, limit=limit, **filters, **asked(request, "cursor"))
    context = _of_filters(request, frame, filters)
    ours = [row for row in _just_touched(request, frame) if row.task.status == context["new_status"]]
    queue = _queue(request, "rows", limit, found, ours)
    return frame.show("tasks.html", {"found": found, "queue": queue, "is_list": True} | context)


@answers.writing
def change_several(request: HttpRequest) -> HttpResponse:
    change = posted(request, "status", "priority", "assignee", "tags", "untag")
    if not any(value.strip() for value in change.values()):
        raise Invalid("Choose what to change first.")
    if change.get("status"):
        # A new status ends a claim, and its worktree's head must be on record by then.
        looking.look_around()
    result = call(request, "update_tasks", **change, **posted(request, "refs", "reason", "end_claims"))
    changed = [task for task in result.tasks if task.outcome == "updated"]
    said = f"Changed {counted(len(changed), 'task')}."
    if unchanged := len(result.tasks) - len(changed):
        said += f" {unchanged:,} needed no change."
    return answers.done(request, said, [*result.notices, *_notices_of(result.tasks)])


def _notices_of(changed: list[UpdatedTask]) -> list[str]:
    """Loose ends are told of once, or their long lists would crowd out the rest, such as an ended claim."""
    notices: list[str] = []
    loose = []
    for task in changed:
        for notice in task.notices:
            if notice.startswith(HAS_LOOSE_ENDS):
                loose.append(task.ref)
            else:
                notices.append(say("{}: {}", task.ref, notice))
    if loose:
        named = some_of(loose, _MOST_NAMED)
        notices.insert(0, f"Closed with loose ends, and still in the briefing: {named}. The Memory page lists them.")
    return notices
