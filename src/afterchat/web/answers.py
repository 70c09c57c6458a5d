"""Answering a form. A page's script gets JSON, and leaves what was typed where it is; any other sender is sent on."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.middleware import HtmxDetails

from afterchat.errors import AfterchatError, NeedsReason, Refused, SecretFound, TasksRefused
from afterchat.ops.core import faults
from afterchat.render import lines
from afterchat.web import resending
from afterchat.web.calls import NOT_A_SECRET
from afterchat.web.frame import Frame
from afterchat.web.wording import WORDING

_FOR_PROGRAMS = re.compile(r"/(api|mcp|runner|\.well-known|oauth/(?!authorize)\w+)(/|$)")

View = Callable[..., HttpResponse]
RESTORE = "restore_it"
_MOST_NOTICES = 3


class Deleted(Refused):
    """The record that a form edits has been deleted."""


# For a refusal that a person can overrule: the field to send with the same form, and the words on its button.
_OFFERS: dict[type[AfterchatError], dict[str, str]] = {
    SecretFound: {"name": NOT_A_SECRET, "label": "Not a secret: save anyway"},
    Deleted: {"name": RESTORE, "label": "Restore it and save"},
}


def reading(view: View) -> View:
    return require_safe(login_required(view))


def writing(view: View) -> View:
    return require_POST(login_required(view))


def reading_or_writing(view: View) -> View:
    return require_http_methods(["GET", "HEAD", "POST"])(login_required(view))


def done(request: HttpRequest, said: str, notices: Sequence[str] = (), *, go: str = "") -> HttpResponse:
    worded = [text for text in map(WORDING.of, notices) if text]
    told = [said, *(lines.clip(text, 300) for text in worded[:_MOST_NOTICES])]
    if len(worded) > _MOST_NOTICES:
        told.append(f"And {len(worded) - _MOST_NOTICES:,} more such notices.")
    if HtmxDetails(request) and not go:
        return JsonResponse({"said": told})
    messages.success(request, " ".join(told))
    back = request.headers.get("Referer", "")
    return redirect(go or (back if url_has_allowed_host_and_scheme(back, request.get_host()) else "/"))


def saved(request: HttpRequest, said: str, result: Any, *, go: str = "") -> HttpResponse:
    """Like `done`, with the result's notices and its most similar record."""
    similar = [f"{one.ref} is similar: {one.title}" for one in getattr(result, "similar", ())]
    return done(request, said, [*similar[:1], *getattr(result, "notices", ())], go=go)


def refused(request: HttpRequest, error: AfterchatError) -> HttpResponse:
    message = WORDING.of(str(error))
    status = error.http_status
    offer = _OFFERS.get(type(error))
    response: HttpResponse
    if HtmxDetails(request) and request.method == "POST":
        told: dict[str, Any] = {"error": message, "needs_reason": isinstance(error, NeedsReason), "offer": offer}
        if isinstance(error, TasksRefused):
            told |= {"refused": error.refs, "claimed": error.claimed}
        response = JsonResponse(told, status=status)
    elif request.headers.get("HX-Request-Type") == "partial":
        response = render(request, "parts/error.html", {"message": message}, status=status)
    else:
        response = _page(request, message, status, offer)
    for name, value in error.http_headers.items():
        response[name] = value
    return response


def is_for_a_person(path: str, accept: str) -> bool:
    # Some programs' HTTP libraries ask for HTML by default, and must get JSON all the same.
    return "text/html" in accept and not _FOR_PROGRAMS.match(path)


def out_of_order(request: HttpRequest, error: BaseException | None) -> HttpResponse | None:
    """Answer a database error in sessions or OAuth, which use it directly."""
    explained = faults.of_the_database(error)
    return failed(request, explained) if explained else None


def failed(request: HttpRequest, error: AfterchatError, status: int | None = None) -> HttpResponse:
    """Answer without using the database or the session, since either may be what has failed."""
    status = status or error.http_status
    is_a_script = bool(HtmxDetails(request)) and request.method == "POST"
    if is_a_script or not is_for_a_person(request.path, request.headers.get("Accept", "")):
        return JsonResponse(error.as_json(), status=status, headers=error.http_headers)
    is_partial = request.headers.get("HX-Request-Type") == "partial"
    context = {"message": WORDING.of(str(error)), "is_bare": True}
    page = render_to_string("parts/error.html" if is_partial else "message.html", context)
    return HttpResponse(page, status=status, headers=error.http_headers)


def _page(request: HttpRequest, message: str, status: int, offer: dict[str, str] | None) -> HttpResponse:
    """Show a refusal within the app's frame, unless that is what has failed."""
    if status < 429 and request.user.is_authenticated and not request.path.startswith("/oauth/"):
        with suppress(AfterchatError):
            frame = Frame(request, "")
            frame.project = None
            # What another site has posted must not come back as a form that one click sends.
            is_our_form = getattr(request, "csrf_processing_done", False)
            again = resending.fields(request.POST) if is_our_form else []
            context = {"message": message, "again": again, "offer": offer}
            return frame.show("refusal.html", context, status, once=True)
    return render(request, "message.html", {"message": message}, status=status)
