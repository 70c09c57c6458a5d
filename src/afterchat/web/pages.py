from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from afterchat import render as as_text
from afterchat.schemas import citations
from afterchat.web.calls import call

WAYS_IN = "MCP is at /mcp, and the JSON API at POST /api/OPERATION, as /api/openapi.json describes."


def index(request: HttpRequest) -> HttpResponse:
    if "text/html" in request.headers.get("Accept", ""):
        return redirect("/account")
    return HttpResponse(f"Afterchat is running. {WAYS_IN} Both need a token.\n", content_type="text/plain")


@require_safe
@login_required
def record(request: HttpRequest, ref: str) -> HttpResponse:
    """Where a research report's citations lead."""
    result = call(request, "read_file", ref=ref) if citations.parse(ref) else call(request, "get", refs=[ref])
    return render(request, "record.html", {"ref": ref, "text": as_text.text(result)})


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "That form is out of date, or did not come from this site. Nothing was changed. Reload it, and try again."
    return render(request, "message.html", {"message": message}, status=403)
