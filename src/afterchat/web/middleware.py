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

from afterchat.errors import AfterchatError, Refused
from afterchat.web import answers

View = Callable[[HttpRequest], HttpResponse]
_OURS = "; ".join(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect"))
_POLICY = f"default-src 'none'; {_OURS}; base-uri 'none'; frame-ancestors 'none'"


def protect_pages(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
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

    return middleware


def use_browser_time_zone(get_response: View) -> View:
    """Show times in the zone that a page's script has put in a cookie."""

    def middleware(request: HttpRequest) -> HttpResponse:
        zone = None
        with suppress(KeyError, ZoneInfoNotFoundError, ValueError, OSError):
            zone = ZoneInfo(request.COOKIES["afterchat_zone"])
        with timezone.override(zone):
            return get_response(request)

    return middleware


def redirect_htmx_to_login(get_response: View) -> View:
    """Load the login page whole. Or htmx would put it into the open page, and come back to a form's address."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        htmx = HtmxDetails(request)
        if not (htmx and response.get("Location", "").startswith(f"{settings.LOGIN_URL}?")):
            return response
        is_a_link = htmx.boosted and request.method == "GET"
        back = request.get_full_path() if is_a_link else htmx.current_url_abs_path or "/"
        return HttpResponseClientRedirect(redirect_to_login(back)["Location"])

    return middleware


class Sessions(SessionMiddleware):
    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        # A message that cannot be kept, as on a full disk, must not make a saved change look like a bad request.
        with suppress(SessionInterrupted):
            return super().process_response(request, response)
        return response


class ExplainErrors:
    def __init__(self, get_response: View) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        if response.status_code == 405 and answers.is_for_a_person(request.path, request.headers.get("Accept", "")):
            # Django's answer is an empty page. A browser gets it when it reloads the address that a form was sent to.
            error = Refused("This address is not a page that can be opened by itself. Nothing was changed.")
            error.http_headers = {"Allow": response["Allow"]}
            return answers.failed(request, error, 405)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, AfterchatError):
            return answers.refused(request, error)
        return answers.out_of_order(request, error)
