"""Agents, whether they have a token or are an app that has signed in."""

from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict

from afterchat.errors import NotFound
from afterchat.ops import gateway
from afterchat.render import actors
from afterchat.schemas.caller import Caller
from afterchat.schemas.refs import GLOBAL
from afterchat.web import answers
from afterchat.web.calls import as_form, call, edits, listed, posted, server_of
from afterchat.web.views.settings import Settings


def _page(request: HttpRequest, *, of_apps: bool, issued: Any = None) -> HttpResponse:
    frame = Settings(request, "Connected apps" if of_apps else "Agents")
    rows = [
        {"agent": one, "rights": actors.rights(one), "key": actors.key(one.key) if one.key else "no token"}
        for one in call(request, "list_agents").agents
        if not one.revoked and bool(one.key and one.key.app) == of_apps
    ]
    context = {"agents": rows, "of_apps": of_apps, "issued": issued, "server": server_of(request)}
    return (frame.show_once if issued else frame.show)("settings/agents.html", context)


@answers.reading_or_writing
def agents(request: HttpRequest) -> HttpResponse:
    issued = None
    if "token" in request.POST:
        issued = call(request, "issue_token", **posted(request, "name"))
    elif request.method == "POST":
        issued = call(request, "add_agent", **posted(request, "name", "write"))
    return _page(request, of_apps=False, issued=issued)


@answers.reading
def apps(request: HttpRequest) -> HttpResponse:
    return _page(request, of_apps=True)


@answers.reading_or_writing
def agent(request: HttpRequest, name: str) -> HttpResponse:
    frame, known = Settings(request, "Agents"), call(request, "list_agents").agents
    if not (found := next((one for one in known if one.name == name and not one.revoked), None)):
        raise NotFound("You have no such agent.")
    frame.tab = "Connected apps" if found.key and found.key.app else "Agents"
    is_mine = found.person == request.user.get_username()
    may_exec = gateway.executes(Caller(found.person, "web"))
    offered = {f"{kind}s": listed(request, kind) if is_mine and may_exec else [] for kind in ("credential", "runner")}
    if request.method == "POST":
        _set_rights(request, found, _rights(found, offered))
        return answers.done(request, f"The rights of {name} are saved.", go=frame.tabs[frame.tab])
    context = {
        "agent": found,
        "key": actors.key(found.key) if found.key else "it has no token",
        "chosen": found.model_dump() | {"read_all": found.reads_all},
        "shown": _rights(found, offered).urlencode(),
        "may_exec": may_exec,
        "projects": frame.projects,
    }
    return frame.show("settings/agent.html", context | offered)


def _rights(found: Any, offered: dict[str, list[Any]]) -> QueryDict:
    named = {kind: [one.name for one in shown if one.name in getattr(found, kind)] for kind, shown in offered.items()}
    read = [key for key in found.read if key != GLOBAL]
    return as_form({"write": found.write, "read": read, "read_all": found.reads_all, "exec": found.exec} | named)


def _set_rights(request: HttpRequest, found: Any, now: QueryDict) -> None:
    edited, posted_keys = edits(request, now), {*request.POST.getlist("read"), *request.POST.getlist("write"), GLOBAL}
    granted, taken = ({name: sides[side] for name, sides in edited.items()} for side in (0, 1))
    # The right to write comes with the right to read, which stays unless it is taken too.
    lost = {*taken.get("read", ()), *taken.get("write", ()), *(found.write if taken.get("read_all") else ())}
    taken["read"] = [] if "read_all" in request.POST else sorted(lost - posted_keys)
    for operation, rights in (("grant_agent", granted), ("revoke_agent", taken)):
        if any(rights.values()):
            switches = {name: bool(rights.get(name)) for name in ("read_all", "exec")}
            call(request, operation, name=found.name, **rights | switches)


@answers.writing
def revoke(request: HttpRequest) -> HttpResponse:
    revoked = call(request, "revoke_agent", **posted(request, "name"))
    return answers.done(request, f"{revoked.name} is revoked.", go="/settings/agents")
