"""What an app calls by itself: discovery, registration and tokens."""

import base64
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any
from urllib.parse import unquote

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from oauth2_provider import views
from oauth2_provider.models import Application, Grant, clear_expired

from afterchat.domain import limits
from afterchat.errors import BadArgument, Invalid, TooMany
from afterchat.oauth import clients, validator
from afterchat.request_limits.throttle import Throttle, network_of
from afterchat.text.controls import UNSTORABLE

_UNUSED_FOR = timedelta(days=30)
_FROM_AN_ADDRESS = Throttle(limits.REGISTRATIONS_FROM_AN_ADDRESS, "registrations from this address")
_IN_ALL = Throttle(limits.REGISTRATIONS, "registrations")
_TIDYING = Throttle("1 per day", "tidyings")
# oauthlib makes every parameter an attribute of its request, where one could stand in for its own state.
_PARAMETERS = (
    *("grant_type", "code", "code_verifier", "redirect_uri", "refresh_token", "resource"),
    *("client_id", "client_secret", "token", "token_type_hint"),
)


class ResourceMetadata(views.OAuthProtectedResourceMetadataView):  # type: ignore[misc]
    def get_resource(self, request: HttpRequest) -> str:
        return request.build_absolute_uri("/mcp/research" if "research" in request.path else "/mcp")


def _failure(code: str, description: str, status: int = 400, headers: dict[str, str] | None = None) -> HttpResponse:
    return JsonResponse({"error": code, "error_description": description}, status=status, headers=headers)


@csrf_exempt
@require_POST
@never_cache
def register(request: HttpRequest) -> HttpResponse:
    """Register an app. The toolkit's own view would let a client change its name and address after consent."""
    try:
        _FROM_AN_ADDRESS.count(network_of(request.META.get("REMOTE_ADDR", "")))
        metadata = clients.parse_metadata(request.body)
        _IN_ALL.count()
    except TooMany as error:
        return _failure("temporarily_unavailable", str(error), error.http_status, error.http_headers)
    except Invalid as error:
        is_uri = isinstance(error, BadArgument) and error.name == "redirect_uris"
        return _failure("invalid_redirect_uri" if is_uri else "invalid_client_metadata", str(error))
    method = metadata["token_endpoint_auth_method"] or "client_secret_basic"
    app = Application(
        name=metadata["client_name"],
        redirect_uris=" ".join(metadata["redirect_uris"]),
        authorization_grant_type=Application.GRANT_AUTHORIZATION_CODE,
        registration_source=Application.RegistrationSource.DCR,
        client_type=Application.CLIENT_PUBLIC if method == "none" else Application.CLIENT_CONFIDENTIAL,
        **{"client_secret": ""} if method == "none" else {},
    )
    secret = {"client_secret": app.client_secret, "client_secret_expires_at": 0} if app.client_secret else {}
    try:
        app.full_clean()
    except ValidationError as error:
        return _failure("invalid_redirect_uri", " ".join(error.messages))
    app.save()
    _tidy()
    given = {"client_id": app.client_id, "client_id_issued_at": int(time.time()), "response_types": ["code"]}
    return JsonResponse(metadata | given | secret | {"token_endpoint_auth_method": method}, status=201)


def _tidy() -> None:
    with suppress(TooMany):
        _TIDYING.count()
        clear_expired()
        Application.objects.filter(updated__lt=timezone.now() - _UNUSED_FOR, refreshtoken=None, grant=None).delete()


def _is_readable(authorization: str) -> bool:
    scheme, _, given = authorization.partition(" ")
    try:
        return scheme != "Basic" or not UNSTORABLE.search(unquote(base64.b64decode(given).decode()))
    except ValueError:
        return False


def _strict(view: Any) -> Callable[[HttpRequest], HttpResponse]:
    @csrf_exempt
    @require_POST
    def endpoint(request: HttpRequest) -> HttpResponse:
        form = QueryDict(mutable=True)
        for name in _PARAMETERS:
            if given := list(filter(None, request.POST.getlist(name))):
                form.setlist(name, given)
        values = (one for _, given in form.lists() for one in given)
        if request.META.get("QUERY_STRING") or any(map(UNSTORABLE.search, values)):
            return _failure("invalid_request", "Send the parameters as a form in the body, with no NUL.")
        if not _is_readable(request.headers.get("Authorization", "")):
            return _failure("invalid_client", "The Authorization header is malformed.", 401)
        if form.get("grant_type") not in (None, "authorization_code", "refresh_token"):
            return _failure("unsupported_grant_type", "Use authorization_code or refresh_token.")
        request.POST = form  # type: ignore[assignment]
        _tidy()
        try:
            response: HttpResponse = view(request)
        except Grant.DoesNotExist:
            # The toolkit reads a code several times, and another request has used it in between.
            validator.revoke_tokens_of_code(form.get("code") or "", form.get("code_verifier"))
            return _failure("invalid_grant", "This code has been used.")
        return response

    return endpoint


token = _strict(views.TokenView.as_view())
revoke = _strict(views.RevokeTokenView.as_view())
