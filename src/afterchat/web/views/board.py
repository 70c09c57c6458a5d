"""Tasks, as columns and as a list."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from afterchat.domain.names import NOBODY
from afterchat.domain.vocabulary import OPEN_STATUSES
from afterchat.web import answers
from afterchat.web.calls import asked, call, number
from afterchat.web.frame import Frame

_FILTERS = ("priority", "tags", "ready", "parent", "assignee")
_CARDS, _ROWS = 20, 50


def _of_filters(request: HttpRequest, frame: Frame, filters: dict[str, str]) -> dict[str, Any]:
    choices = call(request, "list_assignees", project=frame.project).names
    if filters.get("assignee", NOBODY) not in (*choices, NOBODY):
        choices.append(filters["assignee"])
    return {"filters": filters, "assignees": choices}


@answers.reading
def board(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "Board", looks=True)
    filters = asked(request, *_FILTERS)
    columns = []
    for status in (*OPEN_STATUSES, "done"):
        limit = number(request, status) or _CARDS
        order = "recent" if status == "done" else "usual"
        found = call(request, "list_items", project=frame.project, status=status, limit=limit, order=order, **filters)
        query = request.GET.copy()
        query[status] = str(limit + 100)
        columns.append({"status": status, "found": found, "more": f"?{query.urlencode()}"})
    return frame.show("board.html", {"columns": columns} | _of_filters(request, frame, filters))


@answers.reading
def tasks(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "Board", looks=True)
    filters = asked(request, *_FILTERS, "status", "order")
    found = call(request, "list_items", project=frame.project, limit=_ROWS, **filters, **asked(request, "cursor"))
    return frame.show("tasks.html", {"found": found, "is_list": True} | _of_filters(request, frame, filters))
