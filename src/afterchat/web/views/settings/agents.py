"""Agents, whether they have a token or are an app that has signed in."""

from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict

from afterchat.domain.caller import Caller
from afterchat.domain.limits import PAGE_ITEMS
from afterchat.domain.refs import GLOBAL
from afterchat.errors import NotFound
from afterchat.ops import gateway
from afterchat.render import actors
from afterchat.schemas.agents import NewAgent
from afterchat.web import answers
from afterchat.web.calls import as_form, call, edits, listed, posted, server_of
from afterchat.web.views.settings import Settings

_SINGLE_BOXES = ("read_all", "exec", "dispatch")


def _page(request: HttpRequest, *, of_apps: bool, issued: Any = None) -> HttpResponse:
    frame = Settings(request, "Connected apps" if of_apps else "Agents")
    known = call(request, "list_agents").agents
    rows = [
        {"agent": one, "rights": actors.rights(one), "key": actors.key(one.key) if one.key else "no token"}
        for one in known
        if not one.revoked and bool(one.key and one.key.app) == of_apps
    ]
    context = {"agents": rows, "of_apps": of_apps, "issued": issued, "server": server_of(request)}
    context["revoked"] = [one.name for one in known if one.revoked]
    if isinstance(issued, NewAgent):
        context["issued_rights"] = actors.rights(issued)
    return frame.show("settings/agents.html", context, once=bool(issued))


@answers.reading_or_writing
def agents(request: HttpRequest) -> HttpResponse:
    issued = None
    if "token" in request.POST:
        issued = call(request, "issue_token", **posted(request, "name"))
    elif request.method == "POST":
        read = [GLOBAL] if request.POST.get("reads") == "written" else []
        issued = call(request, "add_agent", read=read, **posted(request, "name", "write"))
    return _page(request, of_apps=False, issued=issued)


@answers.reading
def apps(request: HttpRequest) -> HttpResponse:
    return _page(request, of_apps=True)


@answers.reading_or_writing
def agent(request: HttpRequest, name: str) -> HttpResponse:
    frame = Settings(request, "Agents")
    known = call(request, "list_agents").agents
    if not (found := next((one for one in known if one.name == name and not one.revoked), None)):
        raise NotFound("You have no such agent.")
    frame.tab = "Connected apps" if found.key and found.key.app else "Agents"
    is_mine = found.person == request.user.get_username()
    # What can be ticked is what the agent's own person has, also when the owner is looking.
    its_person = Caller(found.person, "web")
    may_exec = gateway.executes(its_person)
    choices = {f"{kind}s": listed(request, kind) if is_mine and may_exec else [] for kind in ("credential", "runner")}
    now = _as_form(found, choices)
    kept = {kind: [one for one in getattr(found, kind) if one not in now.getlist(kind)] for kind in choices}
    if request.method == "POST":
        wanted = _edited(request, now)
        for kind, names in kept.items():
            wanted[kind] += names
        saved = call(request, "set_agent_rights", name=name, **wanted)
        return answers.done(request, f"{name} {actors.rights(saved)}.", go=frame.tabs[frame.tab])
    projects: Any = gateway.call(its_person, "list_items", {"type": "project", "limit": PAGE_ITEMS})
    context = {
        "agent": found,
        "key": actors.key(found.key) if found.key else "it has no token",
        "chosen": found.model_dump() | {"read_all": found.reads_all},
        "shown": now.urlencode(),
        "may_exec": may_exec,
        "projects": sorted(projects.items, key=lambda one: one.ref == GLOBAL),
        "whose": None if is_mine else found.person,
        "kept": [*kept["credentials"], *kept["runners"]],
    }
    return frame.show("settings/agent.html", context | choices)


def _as_form(found: Any, choices: dict[str, list[Any]]) -> QueryDict:
    named = {kind: [one.name for one in shown if one.name in getattr(found, kind)] for kind, shown in choices.items()}
    read = [key for key in found.read if key != GLOBAL]
    boxes = {"read_all": found.reads_all, "exec": found.exec, "dispatch": found.dispatch}
    return as_form({"write": found.write, "read": read} | boxes | named)


def _edited(request: HttpRequest, now: QueryDict) -> dict[str, Any]:
    """Apply the form's changes to the rights as they are now, since others may have changed the rest."""
    edited = edits(request, now)
    ticked = {name: set(now.getlist(name)) for name in now}
    for name, (added, taken) in edited.items():
        ticked[name] = ticked[name].union(added).difference(taken)
    # Reading that came with writing goes with it, unless its own box is ticked.
    _, unwritten = edited.get("write", ([], []))
    ticked["read"] -= set(unwritten) - set(request.POST.getlist("read"))
    if ticked["read_all"]:
        # These boxes are then hidden, and what is hidden must not be saved.
        ticked["read"] = set()
    return {name: bool(values) if name in _SINGLE_BOXES else sorted(values) for name, values in ticked.items()}


@answers.writing
def revoke(request: HttpRequest) -> HttpResponse:
    revoked = call(request, "revoke_agent", **posted(request, "name"))
    return answers.done(request, f"{revoked.name} is revoked.", go="/settings/agents")
