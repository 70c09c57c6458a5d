from collections.abc import Callable
from contextlib import suppress
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.contrib.sessions.exceptions import SessionInterrupted
from django.contrib.sessions.middleware import SessionMiddleware
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from afterchat.errors import AfterchatError
from afterchat.web import answers

View = Callable[[HttpRequest], HttpResponse]
_OURS = "; ".join(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect"))
_POLICY = f"default-src 'none'; {_OURS}; base-uri 'none'; frame-ancestors 'none'"


def protect_pages(get_response: View) -> View:
    def protected(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        # Browsers also apply form-action to the redirect that follows a consent.
        forms = "" if request.path.startswith("/oauth/") else "; form-action 'self'"
        response.setdefault("Content-Security-Policy", _POLICY + forms)
        response.setdefault("X-Frame-Options", "DENY")
        response.setdefault("Cache-Control", "no-store")
        # By the request and not by a setting, since one store is served over plain HTTP at home and HTTPS outside.
        for cookie in response.cookies.values() if request.is_secure() else ():
            cookie["secure"] = True
        return response

    return protected


def in_the_readers_zone(get_response: View) -> View:
    """A page's script puts it in a cookie."""

    def zoned(request: HttpRequest) -> HttpResponse:
        zone = None
        with suppress(KeyError, ZoneInfoNotFoundError, ValueError, OSError):
            zone = ZoneInfo(request.COOKIES["afterchat_zone"])
        with timezone.override(zone):
            return get_response(request)

    return zoned


def sign_in_as_a_whole_page(get_response: View) -> View:
    """Or htmx would put that page into the one that is open, and come back to the address of a form."""

    def answered(request: HttpRequest) -> HttpResponse:
        response, htmx = get_response(request), HtmxDetails(request)
        if not (htmx and response.get("Location", "").startswith(f"{settings.LOGIN_URL}?")):
            return response
        is_a_link = htmx.boosted and request.method == "GET"
        back = request.get_full_path() if is_a_link else htmx.current_url_abs_path or "/"
        return HttpResponseClientRedirect(redirect_to_login(back)["Location"])

    return answered


class Sessions(SessionMiddleware):
    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """A message that cannot be kept, as on a full disk, must not make a saved change look like a bad request."""
        with suppress(SessionInterrupted):
            return super().process_response(request, response)
        return response


class ExplainErrors:
    def __init__(self, get_response: View) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return (
            answers.refused(request, error)
            if isinstance(error, AfterchatError)
            else answers.out_of_order(request, error)
        )
