import time
from typing import cast

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse, parse_cookie
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET, require_http_methods

from afterchat.domain import limits
from afterchat.domain.caller import OWNER
from afterchat.errors import NotFound, TooMany
from afterchat.ops.actors import identity
from afterchat.request_limits.throttle import Throttle, network_of
from afterchat.text.controls import UNSTORABLE

_WHAT = "attempts to sign in"
_FROM_AN_ADDRESS = Throttle(limits.SIGN_INS_FROM_AN_ADDRESS, f"{_WHAT} from this address")
_OF_A_NAME_THERE = Throttle(limits.SIGN_INS_OF_A_NAME_FROM_AN_ADDRESS, _WHAT)
_OF_A_NAME = Throttle(limits.SIGN_INS_OF_A_NAME, f"{_WHAT} under this name")
_NEXT_COOKIE, _NEXT_S = "afterchat_next", 15 * 60
_BY_LINK, _BY_LINK_S = "by_link", 3600


def checked(request: HttpRequest, name: str, password: str) -> AbstractBaseUser | None:
    """Check a password. An attempt counts before it is judged, so that many at once do not all get through."""
    name = name.strip().lower()[:100]
    address = network_of(request.META.get("REMOTE_ADDR", ""))
    try:
        _FROM_AN_ADDRESS.count(address)
        _OF_A_NAME_THERE.count(address, name)
        _OF_A_NAME.count(name)
    except TooMany as error:
        error.args = (f"{error} A sign-in link from the owner works at once.",)
        raise
    if UNSTORABLE.search(name) or not (person := auth.authenticate(request, name=name, password=password)):
        return None
    _OF_A_NAME_THERE.forget(address, name)
    return person


@require_http_methods(["GET", "HEAD", "POST"])
def with_password(request: HttpRequest) -> HttpResponse:
    name = request.POST.get("username", "")
    onward = request.GET.get("next", "")
    if request.method == "POST" and (person := checked(request, name, request.POST.get("password", ""))):
        return _signed_in(request, person, onward)
    is_wrong = request.method == "POST"
    response = render(request, "sign_in.html", {"name": name, "is_wrong": is_wrong}, status=400 if is_wrong else 200)
    if onward and onward.isascii() and len(onward) < 3000:
        # One who has no password signs in by a link, and should still arrive where they were going.
        response.set_cookie(_NEXT_COOKIE, onward, max_age=_NEXT_S, httponly=True, samesite="Lax")
    return response


@require_GET
def with_link(request: HttpRequest, secret: str) -> HttpResponse:
    if not (person := identity.redeem(secret)):
        raise NotFound(
            "This link has been used, or has expired. The owner can print a new one on the server's machine: "
            "`afterchat user link` for themselves, or with a name for that person."
        )
    first_page = "/account" if depends_on_links(person) else ""
    response = _signed_in(request, person, request.COOKIES.get(_NEXT_COOKIE, first_page))
    _OF_A_NAME_THERE.forget(network_of(request.META.get("REMOTE_ADDR", "")), person.get_username())
    _OF_A_NAME.forget(person.get_username())
    request.session[_BY_LINK] = time.time()
    return response


def depends_on_links(person: AbstractBaseUser) -> bool:
    """Whether the person needs somebody else's help to sign in again. The owner can print a link for themselves."""
    return person.get_username() != OWNER and not person.has_usable_password()


def came_by_link(request: HttpRequest) -> bool:
    """Whether they have lately signed in by a link, which lets one who has forgotten their password set another."""
    return bool(abs(time.time() - request.session.get(_BY_LINK, 0)) < _BY_LINK_S)


def forget_link(request: HttpRequest) -> None:
    request.session.pop(_BY_LINK, None)


def _signed_in(request: HttpRequest, person: AbstractBaseUser, onward: str) -> HttpResponse:
    request.session.clear_expired()
    auth.login(request, person)  # type: ignore[arg-type]
    is_ours = onward.startswith("/") and onward.isprintable() and url_has_allowed_host_and_scheme(onward, None)
    response = redirect(onward if is_ours else settings.LOGIN_REDIRECT_URL)
    response.delete_cookie(_NEXT_COOKIE)
    return response


def person_with(cookies: str) -> str | None:
    """Give the id of whoever has a session in this Cookie header. Each operation checks their rights later."""
    key = parse_cookie(cookies).get(settings.SESSION_COOKIE_NAME)
    return cast(str | None, SessionStore(key).get(auth.SESSION_KEY)) if key else None
