import sys

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import include, path

from afterchat import catalog
from afterchat.api.routes import api, failure
from afterchat.errors import AfterchatError, Fault, Invalid, NotFound
from afterchat.web import answers, pages


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/"):
        try:
            catalog.find(request.path.removeprefix("/api/"))
        except AfterchatError as error:
            return failure(request, NotFound(str(error)))
    if "text/html" in request.headers.get("Accept", ""):
        return render(request, "message.html", {"message": "There is nothing at this address."}, status=404)
    return failure(request, NotFound(f"There is nothing at this address. {pages.WAYS_IN}"))


def server_error(request: HttpRequest) -> HttpResponse:
    return answers.out_of_order(request, sys.exception()) or answers.failed(request, Fault())


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "The request is malformed, or has too many fields or too much text. Nothing was changed."
    return answers.failed(request, Invalid(message))


urlpatterns = [
    path("api/", api.urls),
    path("", include("afterchat.web.urls")),
    path("", include("afterchat.oauth.urls")),
]
handler400 = bad_request
handler404 = not_found
handler500 = server_error
