"""A person's own page: their agents, their password and their token."""

from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from afterchat.errors import Invalid
from afterchat.render import actors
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
