"""A secret goes in through these forms, and no page ever has it."""

from django.http import HttpRequest, HttpResponse

from afterchat.errors import Invalid
from afterchat.web import answers
from afterchat.web.calls import call, listed, posted
from afterchat.web.views.settings import Settings


@answers.reading_or_writing
def credentials(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        mine = [one for one in call(request, "list_agents").agents if one.person == request.user.get_username()]
        context = {"credentials": listed(request, "credential"), "agents": [one for one in mine if not one.revoked]}
        return Settings(request, "Credentials").show("settings/credentials.html", context)
    kind = request.POST.get("as", "")
    place = {kind if kind in ("git", "file") else "env": request.POST.get("place")}
    given = posted(request, "name", "description", "secret", "git_user")
    added = call(request, "add_credential", allow=request.POST.getlist("allow"), **place, **given)
    return answers.saved(request, f"{added.name} is stored. Nobody can read it back.", added)


@answers.writing
def credential(request: HttpRequest, ref: str) -> HttpResponse:
    if "remove" in request.POST:
        removed = call(request, "remove_credential", name=ref)
        return answers.saved(request, f"{removed.name} is erased.", removed)
    if not request.POST.get("secret", "").strip():
        raise Invalid("Nothing was saved: the new secret is empty.")
    changed = call(request, "update_credential", name=ref, **posted(request, "secret"))
    return answers.saved(request, f"{changed.name} has its new secret.", changed)
