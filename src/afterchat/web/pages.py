"""The answers that belong to no section."""

from django.http import HttpRequest, HttpResponse, JsonResponse

from afterchat.errors import Forbidden
from afterchat.web import answers
from afterchat.web.calls import call
from afterchat.web.views import today

WAYS_IN = "MCP is at /mcp and the JSON API is at POST /api/OPERATION as /api/openapi.json describes."


def index(request: HttpRequest) -> HttpResponse:
    if "text/html" in request.headers.get("Accept", ""):
        return today.today(request)
    return HttpResponse(f"Afterchat is running. {WAYS_IN} Both need a token.\n", content_type="text/plain")


@answers.reading
def live(request: HttpRequest) -> HttpResponse:
    """Answer an open page's long poll when the page has gone out of date."""
    pulse = call(request, "wait_for_change", after=request.GET.get("after"), activity="activity" in request.GET)
    return JsonResponse({"mark": pulse.mark})


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "That form is out of date, or did not come from this site. Nothing was changed. Reload it, and try again."
    return answers.refused(request, Forbidden(message))
