from typing import Any

from django.http import HttpRequest, HttpResponse

from afterchat.domain.vocabulary import ROLES
from afterchat.errors import NotFound
from afterchat.render import actors
from afterchat.web import answers
from afterchat.web.calls import as_form, call, edits, posted
from afterchat.web.views.settings import Settings


def _read(request: HttpRequest) -> tuple[Settings, list[Any], dict[str, Any]]:
    """Give the frame, the people, and the context that both pages need."""
    frame = Settings(request, "People")
    users = [one for one in call(request, "list_users").users if not one.revoked]
    me = next(one for one in users if one.name == request.user.get_username())
    administered = [one for one in frame.projects if me.is_owner or me.roles.get(one.ref) == "admin"]
    return frame, users, {"me": me, "administered": administered, "roles": ROLES}


def _page(request: HttpRequest, invited: Any = None) -> HttpResponse:
    frame, users, context = _read(request)
    context |= {"people": [(one, actors.roles(one)) for one in users], "invited": invited}
    context["offers"] = call(request, "list_offers").offers
    return frame.show("settings/people.html", context, once=bool(invited))


@answers.reading_or_writing
def people(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _page(request)
    for button, operation in (("accept", "accept_role"), ("decline", "decline_role")):
        if button in request.POST:
            offer = call(request, operation, **posted(request, "project"))
            return answers.done(request, actors.answered(offer), go="/settings/people")
    name = posted(request, "name")
    role = request.POST.get("role")
    roles = {role: request.POST.get("project")} if role in ROLES else {}
    if "link" in request.POST:
        return _page(request, call(request, "sign_in_link", **name))
    if "grant" in request.POST:
        granted = call(request, "grant_user", **name, **roles)
        is_offered = request.POST.get("project") in granted.offered
        said = "is offered the role, and has it once they accept" if is_offered else "has the role"
        return answers.done(request, f"{granted.name} {said}.", go="/settings/people")
    return _page(request, call(request, "add_user", **name, **roles))


@answers.reading_or_writing
def person(request: HttpRequest, name: str) -> HttpResponse:
    frame, users, context = _read(request)
    if not (found := next((one for one in users if one.name == name and not one.is_owner), None)):
        raise NotFound("There is no such person.")
    me, administered = context["me"], context["administered"]
    now = as_form({f"role-{one.ref}": found.roles.get(one.ref) for one in administered} | {"exec": found.exec})
    if "withdraw" in request.POST:
        key = request.POST["withdraw"]
        if key in found.offered:
            call(request, "revoke_user", name=name, **{found.offered[key]: key})
        return answers.done(request, f"{name} is not offered a role in {key}.", go=request.path)
    if request.method != "POST":
        return frame.show("settings/person.html", context | {"person": found, "shown": now.urlencode()})
    if "revoke" in request.POST:
        call(request, "revoke_user", name=name)
        return answers.done(request, f"{name} is revoked, with all that was theirs.", go="/settings/people")
    edited = edits(request, now)
    for field, role in posted(request, *edited.keys() - {"exec"}).items():
        operation, named = ("grant_user", role) if role in ROLES else ("revoke_user", "reader")
        call(request, operation, name=name, **{named: field.removeprefix("role-")})
    if me.is_owner and "exec" in edited:
        call(request, "grant_user" if "exec" in request.POST else "revoke_user", name=name, exec=True)
    waiting = "" if me.is_owner else " A higher role waits until they accept it."
    return answers.done(request, f"The roles of {name} are saved.{waiting}", go="/settings/people")
