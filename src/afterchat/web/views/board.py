"""Tasks, as columns and as a list."""

from django.http import HttpRequest, HttpResponse

from afterchat.domain.vocabulary import OPEN_STATUSES
from afterchat.web import answers
from afterchat.web.calls import asked, call, number
from afterchat.web.frame import Frame

_FILTERS = ("priority", "tags", "ready", "parent")
_CARDS, _ROWS = 20, 50


@answers.reading
def board(request: HttpRequest) -> HttpResponse:
    frame, filters, columns = Frame(request, "Board"), asked(request, *_FILTERS), []
    for status in (*OPEN_STATUSES, "done"):
        limit, order = number(request, status) or _CARDS, "recent" if status == "done" else "usual"
        found = call(request, "list_items", project=frame.project, status=status, limit=limit, order=order, **filters)
        columns.append({"status": status, "found": found, "more": _with(request, status, limit + 100)})
    return frame.show("board.html", {"columns": columns, "filters": filters})


def _with(request: HttpRequest, name: str, value: int) -> str:
    query = request.GET.copy()
    query[name] = str(value)
    return f"?{query.urlencode()}"


@answers.reading
def tasks(request: HttpRequest) -> HttpResponse:
    frame, filters = Frame(request, "Board"), asked(request, *_FILTERS, "status", "order")
    found = call(request, "list_items", project=frame.project, limit=_ROWS, **filters, **asked(request, "cursor"))
    return frame.show("tasks.html", {"found": found, "filters": filters, "is_list": True})
