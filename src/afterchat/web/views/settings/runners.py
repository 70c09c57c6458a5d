from typing import Any

from django.http import HttpRequest, HttpResponse

from afterchat.errors import Forbidden
from afterchat.web import answers
from afterchat.web.calls import call, listed, posted
from afterchat.web.views.settings import Settings


@answers.reading_or_writing
def runners(request: HttpRequest) -> HttpResponse:
    frame = Settings(request, "Runners")
    invitation = call(request, "enroll_runner", **posted(request, "name")) if request.method == "POST" else None
    context: dict[str, Any] = {"invitation": invitation}
    try:
        context["runners"] = listed(request, "runner")
    except Forbidden as error:
        context["fault"] = str(error)
    return frame.show("settings/runners.html", context)


@answers.writing
def runner(request: HttpRequest, ref: str) -> HttpResponse:
    if "revoke" in request.POST:
        return answers.done(request, f"{call(request, 'revoke_runner', name=ref).name} is revoked.")
    renamed = call(request, "rename_runner", name=ref, **posted(request, "new_name"))
    return answers.done(request, f"{ref} is now {renamed.name}.")
