from django.http import HttpRequest, HttpResponse

from afterchat.domain.tiers import TIERS
from afterchat.web import answers
from afterchat.web.calls import asked, call
from afterchat.web.frame import Frame
from afterchat.web.views import tag_filter

_MEANINGS = {
    "pinned": "Every chat starts with these, word for word.",
    "desk": "Open or recent. A briefing names them.",
    "archive": "Found by search, and loaded by no briefing.",
    "deleted": "Hidden everywhere else. Each can be restored.",
}


@answers.reading
def notes(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "Notes")
    filters = tag_filter.completed(frame, "note", asked(request, "kind", "tags", "tier"))
    sections = []
    for tier in [filters["tier"]] if "tier" in filters else TIERS:
        where = {"status": "deleted", "tier": None} if tier == "deleted" else {"status": "all", "tier": tier}
        page = {"limit": 50, **asked(request, "cursor")} if "tier" in filters else {"limit": 50 if filters else 15}
        arguments = filters | where | page
        found = call(request, "list_items", type="note", project=frame.project, order="recent", **arguments)
        sections.append({"tier": tier, "meaning": _MEANINGS.get(tier), "found": found})
    return frame.show("notes.html", {"sections": sections, "filters": filters, "tiers": _MEANINGS})
