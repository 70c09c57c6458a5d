"""The page on which a person allows an app, and so makes it an agent."""

import copy
import re
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import urlencode, urlsplit

from django.contrib.auth import get_user_model
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_http_methods
from oauth2_provider.exceptions import FatalClientError, OAuthToolkitError
from oauth2_provider.http import OAuth2ResponseRedirect
from oauth2_provider.models import AccessToken, RefreshToken
from oauth2_provider.oauth2_backends import get_oauthlib_core
from oauth2_provider.settings import oauth2_settings
from oauthlib.common import add_params_to_uri
from oauthlib.oauth2 import InvalidClientIdError

from afterchat.content.addresses import is_loopback
from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import AfterchatError, Invalid
from afterchat.oauth import clients
from afterchat.ops import gateway
from afterchat.ops.actors import apps
from afterchat.schemas.agents import Agents, App
from afterchat.schemas.reading import Listing

_PARAMETERS = ("client_id", "redirect_uri", "response_type", "state", "code_challenge", "code_challenge_method")
_START_AGAIN = "Go back to the app, and connect it again."


class _ErrorForApp(Exception):
    def __init__(self, redirect_uri: str, error: str, description: str) -> None:
        self.redirect_uri, self.parameters = redirect_uri, {"error": error, "error_description": description}


@dataclass
class _Asked:
    # With only the parameters that the toolkit is to see.
    request: HttpRequest
    app: Any
    redirect_uri: str
    audience: list[str]

    @property
    def only_reads(self) -> bool:
        return self.audience[0].endswith("/research")

    @property
    def described(self) -> App:
        said = {"client_id": self.app.client_id, "client_name": self.app.name, "only_reads": self.only_reads}
        return App.parse(said | {"redirect_uris": self.app.redirect_uris.split()})


@require_http_methods(["GET", "POST"])
@login_required
def authorize(request: HttpRequest) -> HttpResponse:
    caller = Caller(request.user.get_username(), "web", consent="page")
    try:
        asked = _asked(request)
        if request.method == "GET":
            return _page(request, caller, asked, _suggested(caller, asked))
        if "allow" not in request.POST:
            raise _ErrorForApp(asked.redirect_uri, "access_denied", "The person said no.")
    except _ErrorForApp as failure:
        parameters = failure.parameters | {"iss": request.build_absolute_uri("/").rstrip("/")}
        if state := request.GET.get("state"):
            parameters["state"] = state
        back = add_params_to_uri(failure.redirect_uri, list(parameters.items()))
        if "access_denied" in parameters.values():
            return _redirect(back)
        # Anyone can register an address, so a faulty request is never sent on to it unasked.
        return render(request, "faulty.html", {"why": parameters["error_description"], "back": back}, status=400)
    chosen = {
        "name": request.POST.get("name", ""),
        "read_all": "read_all" in request.POST,
        # These boxes are hidden while the first is ticked.
        "read": [] if "read_all" in request.POST else request.POST.getlist("read"),
        "write": [] if asked.only_reads else request.POST.getlist("write"),
        **{right: right in request.POST and not asked.only_reads for right in ("exec", "dispatch")},
        **{kind: [] if asked.only_reads else request.POST.getlist(kind) for kind in ("credentials", "runners")},
    }
    try:
        name = gateway.call(caller, "connect_app", chosen | asked.described.model_dump()).model_dump()["name"]
    except AfterchatError as error:
        return _page(request, caller, asked, chosen, str(error))
    asked.request.user = get_user_model().objects.get_by_natural_key(name)
    # A clock that was ahead has made these, and they would pass for this consent's.
    for kind in (RefreshToken, AccessToken):
        kind.objects.filter(user=asked.request.user, created__gt=timezone.now()).delete()
    # An earlier token of this agent must not outdo a page that says that it can never write.
    if asked.only_reads:
        for earlier in RefreshToken.objects.filter(user=asked.request.user, revoked=None):
            if asked.audience[0] not in earlier.resource:
                earlier.revoke()
    credentials = {"redirect_uri": asked.redirect_uri, "resource": asked.audience}
    return _redirect(get_oauthlib_core().create_authorization_response(asked.request, ["mcp"], credentials, True)[0])


def _redirect(url: str) -> HttpResponse:
    return cast(HttpResponse, OAuth2ResponseRedirect(url, oauth2_settings.ALLOWED_REDIRECT_URI_SCHEMES))


def _asked(request: HttpRequest) -> _Asked:
    query = [(name, one) for name in _PARAMETERS for one in request.GET.getlist(name)]
    plain = copy.copy(request)
    plain.META = request.META | {"QUERY_STRING": urlencode(query)}
    plain.POST = QueryDict()
    clients.last_fault.set("")
    try:
        credentials = get_oauthlib_core().validate_authorization_request(plain)[1]
    except FatalClientError as error:
        raise Invalid(_why_not(error.oauthlib_error)) from None
    except OAuthToolkitError as error:
        fault = error.oauthlib_error
        raise _ErrorForApp(fault.redirect_uri, fault.error, fault.description or fault.error) from None
    except ValueError:
        raise Invalid(f"The address to send you back to is malformed. {_START_AGAIN}") from None
    redirect_uri = credentials["redirect_uri"]
    is_s256 = credentials["code_challenge_method"] == "S256"
    if not (is_s256 and re.fullmatch(r"[\w-]{43}", credentials["code_challenge"], re.ASCII)):
        raise _ErrorForApp(redirect_uri, "invalid_request", "PKCE must use S256.")
    if not (audience := _audience(request)):
        raise _ErrorForApp(redirect_uri, "invalid_target", f"The resource must be {request.build_absolute_uri('/mcp')}")
    return _Asked(plain, credentials["request"].client, redirect_uri, audience)


def _why_not(error: Any) -> str:
    if why := clients.last_fault.get():
        return f"The app's metadata document cannot be used. {why}"
    if isinstance(error, InvalidClientIdError):
        return (
            "This app is not registered here, or its metadata cannot be fetched. "
            "Remove Afterchat in the app, and add it again."
        )
    return f"The app's request is not valid, so you are not sent back to it: {error.description} {_START_AGAIN}"


def _audience(request: HttpRequest) -> list[str]:
    """The tokens' audience: our spelling first, and then the client's, which it will use again for its tokens."""
    server = request.build_absolute_uri("/").rstrip("/")
    given = request.GET.getlist("resource")
    ours = {server: "/mcp", f"{server}/mcp": "/mcp", f"{server}/mcp/research": "/mcp/research"}
    meant = {ours.get(one.rstrip("/").lower()) for one in given} or {"/mcp"}
    return [] if len(meant) > 1 or None in meant else list(dict.fromkeys([f"{server}{meant.pop()}", *given]))


def _suggested(caller: Caller, asked: _Asked) -> dict[str, Any]:
    app = (asked.app.name or urlsplit(asked.redirect_uri).hostname or "app")[:30]
    if asked.only_reads and "research" not in app.lower():
        app += " research"
    found = apps.recognise(caller.actor, asked.described, app)
    agents = {one.name: one for one in cast(Agents, gateway.call(caller, "list_agents", {})).agents}
    earlier = agents.get(found.name if found.is_back else found.resembles or "")
    if not earlier:
        return {"name": found.name, "read_all": True}
    reading = {"read_all": earlier.reads_all and not earlier.revoked, "read": earlier.read}
    if found.is_back:
        return earlier.model_dump() | reading | {"again": True}
    # It may be a stranger, and so is offered nothing that a new app is not. It may be the same, and so reads no more.
    return {"name": found.name, "resembles": earlier} | reading


def _page(request: HttpRequest, caller: Caller, asked: _Asked, chosen: dict[str, Any], error: str = "") -> HttpResponse:
    may_exec = gateway.executes(caller)
    kinds = ("project", "credential", "runner") if may_exec else ("project",)
    listed = {
        f"{kind}s": cast(Listing, gateway.call(caller, "list_items", {"type": kind, "limit": limits.PAGE_ITEMS})).items
        for kind in kinds
    }
    back, client_id = urlsplit(asked.redirect_uri), asked.app.client_id
    context = {
        "app": asked.app.name or "An app with no name",
        "publisher": urlsplit(client_id).netloc if client_id.lower().startswith("https://") else None,
        "redirect_uri": asked.redirect_uri,
        "redirect_host": back.hostname if back.scheme == "https" and not is_loopback(back.hostname) else None,
        "only_reads": asked.only_reads,
        **listed,
        "may_exec": may_exec,
        "chosen": chosen,
        "error": error,
    }
    return render(request, "consent.html", context, status=400 if error else 200)
