from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path

from afterchat.api.routes import api, failure
from afterchat.errors import AfterchatError, NotFound
from afterchat.ops import catalog

_WAYS_IN = "MCP is at /mcp, and the JSON API at POST /api/OPERATION, as /api/openapi.json describes."


def index(request: HttpRequest) -> HttpResponse:
    return HttpResponse(f"Afterchat is running. {_WAYS_IN} Both need a token.\n", content_type="text/plain")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/"):
        try:
            catalog.find(request.path.removeprefix("/api/"))
        except AfterchatError as error:
            return failure(request, NotFound(str(error)))
    return failure(request, NotFound(f"There is nothing at this address. {_WAYS_IN}"))


def server_error(request: HttpRequest) -> HttpResponse:
    message = "The request failed through a fault in Afterchat. The server's log has the details."
    return JsonResponse({"error": {"code": "fault", "message": message}}, status=500)


urlpatterns = [path("", index), path("api/", api.urls)]
handler404 = not_found
handler500 = server_error
