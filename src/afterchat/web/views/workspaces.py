from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from afterchat import render as as_text
from afterchat.domain import workspace_refs
from afterchat.domain.caller import OWNER
from afterchat.domain.limits import PAGE_ITEMS
from afterchat.domain.workspace_refs import Place
from afterchat.errors import Forbidden, Invalid, NotFound, Refused
from afterchat.schemas.history import EventOut
from afterchat.web import answers, preview_access
from afterchat.web.calls import asked, call, get, posted
from afterchat.web.frame import Frame

_ENDED = 10
_DECISIONS = 200


@answers.reading
def workspaces(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "Workspaces", activity=True)
    live = call(request, "list_items", type="workspace", project=frame.project, limit=PAGE_ITEMS).items
    ended = call(request, "history", project=frame.project, event="workspace_ended", limit=_ENDED).events
    held = call(request, "list_held").commands
    notified = request.GET.get("notified", "")
    context = {
        "live": [get(request, one.ref) for one in live],
        "ended": ended[::-1],
        "held": held,
    }
    place = workspace_refs.parse(notified)
    if place and place.command:
        # Only that command, or the next one would slide under the finger that has just approved it.
        context["held"] = [one for one in held if one.ref == notified]
        context["other_held"] = len(held) - len(context["held"])
        if not context["held"]:
            context |= {"settled": notified, "decision": _decision_on(request, notified)}
    return frame.show("workspaces.html", context)


def _decision_on(request: HttpRequest, command: str) -> EventOut | None:
    decisions = call(request, "history", event="command_approved command_refused", limit=_DECISIONS).events
    return next((one for one in decisions if one.facts["command"] == command), None)


def place(request: HttpRequest, ref: str, where: Place) -> HttpResponse:
    frame = Frame(request, "Workspaces", activity=True)
    try:
        workspace = get(request, where.workspace)
    except NotFound:
        if decisions := _to_decide_on(request, where):
            return frame.show("others_command.html", decisions)
        raise
    frame.project = workspace.project
    context: dict[str, Any] = {"workspace": workspace}
    if not preview_access.base_url(request):
        context["why_no_preview"] = preview_access.OFF
    if where.path:
        text = as_text.text(call(request, "read_file", ref=ref))
        return frame.show("workspace.html", context | {"path": where.path, "text": text}, once=True)
    if shown := ref if where.command else workspace.commands and workspace.commands[-1].ref:
        try:
            if offset := asked(request, "offset"):
                context["command"] = call(request, "exec_control", ref=shown, wait_s=0, **offset)
            else:
                context["command"] = get(request, shown)
            context["held"] = [one for one in call(request, "list_held").commands if one.ref == context["command"].ref]
        except (NotFound, Forbidden, Refused) as error:
            context["fault"] = str(error)
    return frame.show("workspace.html", context)


def _to_decide_on(request: HttpRequest, where: Place) -> dict[str, Any] | None:
    """Gather what the owner may know of another person's workspace: its held commands, and what was decided."""
    if request.user.get_username() != OWNER or where.path:
        return None

    def is_here(ref: str) -> bool:
        workspace, _, number = ref.partition(".")
        return workspace == where.workspace and where.command in (None, 0, int(number or 0))

    held = [one for one in call(request, "list_held").commands if is_here(one.ref)]
    latest = call(request, "history", event="command_held command_approved command_refused", limit=_DECISIONS).events
    events = [one for one in latest if is_here(one.facts["command"])]
    return {"workspace": where.workspace, "commands": held, "events": events} if held or events else None


@answers.writing
def cancel(request: HttpRequest, ref: str) -> HttpResponse:
    result = call(request, "exec_control", ref=ref, cancel=True)
    return answers.saved(request, f"{result.ref} is {result.state.replace('_', ' ')}.", result)


@answers.writing
def decide(request: HttpRequest, ref: str) -> HttpResponse:
    approves = "approve" in request.POST
    call(request, "decide_command", ref=ref, approve=approves, **posted(request, "reason"))
    return answers.done(request, f"{ref} is {'approved, and runs now' if approves else 'refused'}.")


@answers.writing
def preview(request: HttpRequest, ref: str) -> HttpResponse:
    port = request.POST.get("port", "").strip()
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and 1 <= int(port) <= 65535):
        raise Invalid("A port is a number from 1 to 65535, such as 5173.")
    link = preview_access.link(request, ref, int(port))
    # Not a redirect, since our forms may lead only to our own origin.
    return render(request, "preview.html", {"link": link})


@answers.writing
def destroy(request: HttpRequest, ref: str) -> HttpResponse:
    return answers.saved(request, f"{ref} is destroyed.", call(request, "destroy_workspace", ref=ref))
