from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from afterchat.errors import AfterchatError

View = Callable[[HttpRequest], HttpResponse]
# It has no form-action, which browsers also apply to the redirect that follows a consent.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; frame-ancestors 'none'"


def protect_pages(get_response: View) -> View:
    def protected(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.setdefault("Content-Security-Policy", _POLICY)
        response.setdefault("X-Frame-Options", "DENY")
        response.setdefault("Cache-Control", "no-store")
        # By the request and not by a setting, since one store is served over plain HTTP at home and HTTPS outside.
        for cookie in response.cookies.values() if request.is_secure() else ():
            cookie["secure"] = True
        return response

    return protected


class ExplainErrors:
    def __init__(self, get_response: View) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, AfterchatError):
            return None
        response = render(request, "message.html", {"message": str(error)}, status=error.http_status)
        for name, value in error.http_headers.items():
            response[name] = value
        return response
