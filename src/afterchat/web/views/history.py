from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from afterchat.domain.events import KINDS
from afterchat.errors import Forbidden
from afterchat.web import answers
from afterchat.web.calls import asked, call
from afterchat.web.frame import Frame

# All of a large ledger takes minutes, so that is done only when it is asked for.
_CHECKED_UNASKED = 200


@answers.reading
def history(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "History")
    filters = asked(request, "actor", "event", "since", "ref")
    found = call(request, "history", project=frame.project, **filters, **asked(request, "cursor"))
    actors = [*call(request, "list_users").users, *call(request, "list_agents").agents]
    names = {*(one.name for one in actors), *(one.actor for one in found.events), filters.get("actor", "")} - {""}
    context = {"found": found, "filters": filters, "actors": sorted(names), "events": sorted(KINDS)}
    return frame.show("history.html", context)


@answers.reading
def validity(request: HttpRequest) -> HttpResponse:
    head = int(call(request, "wait_for_change").mark)
    after = 0 if "all" in request.GET else max(head - _CHECKED_UNASKED, 0)
    try:
        result = call(request, "validate_ledger", after=after)
    except Forbidden:
        result = None
    context = {"result": result, "checked": result and result.events - after, "after": after}
    return render(request, "parts/validity.html", context)
