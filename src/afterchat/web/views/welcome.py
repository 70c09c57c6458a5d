"""The first screen: which steps are taken already, and the command for the next."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from afterchat.domain.caller import OWNER
from afterchat.domain.refs import GLOBAL
from afterchat.schemas.agents import AgentOut
from afterchat.web.calls import call, server_of
from afterchat.web.frame import Frame


def show(request: HttpRequest, frame: Frame, offers: list[Any]) -> HttpResponse:
    person = request.user.get_username()
    projects = [one for one in frame.projects if one.ref != GLOBAL]
    agents = [one for one in call(request, "list_agents").agents if one.person == person and not one.revoked]
    # `init` refuses a project that its person has yet to accept.
    unaccepted = {one.project for one in call(request, "list_offers").offers}
    own = [one.ref for one in projects if one.writable and one.ref not in unaccepted]
    clients = [one for one in agents if _is_connected(one)]
    context = {
        "server": server_of(request),
        "offers": offers,
        "is_owner": person == OWNER,
        "projects": projects,
        "clients": clients,
        "unused": [one for one in agents if _has_an_unused_token(one)],
        # Without its key, `init` refuses in a folder that is named like a project.
        "own": [(key, _is_bound(request, key)) for key in own],
    }
    return frame.show("welcome.html", context)


def _has_an_unused_token(agent: AgentOut) -> bool:
    return bool(agent.key and not agent.key.app and not agent.key.last_used_at)


def _is_connected(agent: AgentOut) -> bool:
    if not agent.key:
        # A client on the server's machine needs no token.
        return True
    has_expired = bool(agent.key.expires_at and agent.key.expires_at < timezone.now())
    return not (has_expired or agent.key.is_signed_out or _has_an_unused_token(agent))


def _is_bound(request: HttpRequest, key: str) -> bool:
    return bool(call(request, "history", project=key, event="project_bound", limit=1).events)
