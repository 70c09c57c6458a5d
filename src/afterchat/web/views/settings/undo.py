"""Reversing what an agent has changed. A preview always comes first."""

from django.http import HttpRequest, HttpResponse

from afterchat.errors import Invalid
from afterchat.web import answers
from afterchat.web.calls import asked, call, posted
from afterchat.web.views.settings import Settings


@answers.reading_or_writing
def undo(request: HttpRequest, name: str) -> HttpResponse:
    frame = Settings(request, "Agents")
    since = asked(request, "since").get("since", "24h")
    if request.method == "POST":
        previewed = posted(request, "since", "through")
        if not previewed.get("through", "").strip():
            raise Invalid("Look at the preview first. Nothing was changed.")
        result = call(request, "undo_agent", name=name, apply=True, **previewed)
    else:
        result = call(request, "undo_agent", name=name, since=since)
    context = {"result": result, "since": since, "changed": sum(bool(one.reversed) for one in result.records)}
    # A live update would add the agent's newer changes to a preview that has been read already.
    return frame.show("settings/undo.html", context, once=True)
