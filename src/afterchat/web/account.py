"""A person's own page: their agents, their password and their token."""

from typing import Any

from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from afterchat.errors import Invalid, NotFound
from afterchat.ops import gateway
from afterchat.render import actors
from afterchat.schemas.caller import Caller
from afterchat.schemas.limits import PAGE_ITEMS
from afterchat.web import sign_in
from afterchat.web.calls import call, server_of


@require_safe
@login_required
def account(request: HttpRequest) -> HttpResponse:
    return _page(request, password_is_set="password" in request.GET)


@require_POST
@login_required
def password(request: HttpRequest) -> HttpResponse:
    given = request.POST
    try:
        if _needs_old(request) and not sign_in.checked(request, request.user.get_username(), given.get("old", "")):
            raise Invalid("That is not your current password.")
        if given.get("password") != given.get("again"):
            raise Invalid("The two new passwords differ. Type them again.")
        call(request, "set_password", password=given.get("password"))
    except Invalid as error:
        return _page(request, status=400, password_error=str(error))
    request.user.refresh_from_db()  # type: ignore[union-attr]
    update_session_auth_hash(request, request.user)  # type: ignore[arg-type]
    sign_in.forget_link(request)
    return redirect("/account?password#password")


@require_POST
@login_required
def token(request: HttpRequest) -> HttpResponse:
    if "revoke" in request.POST:
        call(request, "revoke_token")
        return redirect("/account")
    return _page(request, token=call(request, "issue_token", expires="90d").token)


@require_http_methods(["GET", "POST"])
@login_required
def agent(request: HttpRequest, name: str) -> HttpResponse:
    if not (
        found := next(
            (one for one in call(request, "list_agents").agents if one.name == name and not one.revoked), None
        )
    ):
        raise NotFound("You have no such agent.")
    is_mine = found.person == request.user.get_username()
    may_exec = gateway.executes(Caller(found.person, "web"))
    offered: dict[str, list[Any]] = {
        f"{kind}s": call(request, "list_items", type=kind, limit=PAGE_ITEMS).items if is_mine and may_exec else []
        for kind in ("credential", "runner")
    }
    if request.method == "GET":
        context = {
            "agent": found,
            "key": actors.key(found.key) if found.key else "it has no token",
            "chosen": found.model_dump() | {"read_all": found.reads_all},
            "may_exec": may_exec,
            **offered,
            "projects": call(request, "list_items", type="project", limit=PAGE_ITEMS).items,
        }
        return render(request, "agent.html", context)
    write, reads_all = request.POST.getlist("write"), "read_all" in request.POST
    read = [] if reads_all else request.POST.getlist("read")
    executes = "exec" in request.POST
    granted = {
        "exec": executes > found.exec,
        "write": [*{*write} - {*found.write}],
        "read": [*{*read} - {*found.read}],
        "read_all": reads_all > found.reads_all,
    }
    taken = {
        "exec": executes < found.exec,
        "write": [*{*found.write} - {*write}],
        "read": [] if reads_all else [*{*found.read, *found.write} - {*read, *write}],
        "read_all": reads_all < found.reads_all,
    }
    for kind, shown in offered.items():
        had, ticked = {*getattr(found, kind)}, {*request.POST.getlist(kind)}
        granted[kind], taken[kind] = [*ticked - had], [*had & {one.name for one in shown} - ticked]
    for operation, rights in (("grant_agent", granted), ("revoke_agent", taken)):
        if any(rights.values()):
            call(request, operation, name=name, **rights)
    return redirect("/account")


@require_POST
@login_required
def revoke(request: HttpRequest) -> HttpResponse:
    call(request, "revoke_agent", name=request.POST.get("name"))
    return redirect("/account")


def _needs_old(request: HttpRequest) -> bool:
    return request.user.has_usable_password() and not sign_in.came_by_link(request)  # type: ignore[union-attr]


def _page(request: HttpRequest, status: int = 200, **more: object) -> HttpResponse:
    me = next(one for one in call(request, "list_users").users if one.name == request.user.get_username())
    agents = [
        {"agent": one, "rights": actors.rights(one), "key": actors.key(one.key) if one.key else "no token"}
        for one in call(request, "list_agents").agents
        if not one.revoked
    ]
    context = {
        "me": me,
        "roles": actors.roles(me),
        "key": me.key and actors.key(me.key),
        "agents": agents,
        "server": server_of(request),
        "needs_old": _needs_old(request),
    }
    return render(request, "account.html", context | more, status=status)
