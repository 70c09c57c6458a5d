"""A person's own password and token."""

from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse

from afterchat.errors import Invalid
from afterchat.render import actors, notifications
from afterchat.web import answers, sign_in
from afterchat.web.calls import call, server_of
from afterchat.web.views.settings import Settings, current_user


@answers.reading
def account(request: HttpRequest) -> HttpResponse:
    return _page(request)


@answers.reading
def before_signing_out(request: HttpRequest) -> HttpResponse:
    return Settings(request, "Your account").show("settings/sign_out.html", {})


@answers.writing
def password(request: HttpRequest) -> HttpResponse:
    given = request.POST
    if _needs_old(request) and not sign_in.checked(request, request.user.get_username(), given.get("old", "")):
        raise Invalid("That is not your current password.")
    if given.get("password") != given.get("again"):
        raise Invalid("The two new passwords differ. Type them again.")
    is_the_first = sign_in.depends_on_links(request.user)  # type: ignore[arg-type]
    call(request, "set_password", password=given.get("password"))
    request.user.refresh_from_db()  # type: ignore[union-attr]
    update_session_auth_hash(request, request.user)  # type: ignore[arg-type]
    sign_in.forget_link(request)
    onward = "/" if is_the_first else "/account"
    return answers.done(request, "Your password is set, and your other browsers are signed out.", go=onward)


@answers.writing
def token(request: HttpRequest) -> HttpResponse:
    if "revoke" in request.POST:
        call(request, "revoke_token")
        return answers.done(request, "Your token no longer works.", go="/account")
    return _page(request, call(request, "issue_token", expires="90d").token)


def _needs_old(request: HttpRequest) -> bool:
    return request.user.has_usable_password() and not sign_in.came_by_link(request)  # type: ignore[union-attr]


def _page(request: HttpRequest, issued: str | None = None) -> HttpResponse:
    frame = Settings(request, "Your account")
    me = current_user(request)
    context = {
        "me": me,
        "roles": actors.roles(me),
        "key": me.key and actors.key(me.key),
        "server": server_of(request),
        "needs_old": _needs_old(request),
        "token": issued,
        "channels": [(one, notifications.state(one)) for one in call(request, "list_channels").channels],
    }
    return frame.show("settings/account.html", context, once=bool(issued))
