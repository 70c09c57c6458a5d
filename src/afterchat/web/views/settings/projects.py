from django.http import HttpRequest, HttpResponse

from afterchat.errors import NotFound
from afterchat.web import answers
from afterchat.web.calls import call, posted
from afterchat.web.views.settings import Settings


@answers.reading_or_writing
def projects(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return Settings(request, "Projects").show("settings/projects.html", {})
    made = call(request, "create_project", **posted(request, "key", "name"))
    return answers.done(request, f"{made.ref} is created.", go=f"/board?project={made.ref}")


@answers.reading_or_writing
def project(request: HttpRequest, key: str) -> HttpResponse:
    if request.method == "POST":
        given = posted(request, "name", "description", "verify", "verify_minutes", "idle_hours")
        emptied = [name for name in ("description", "verify") if not given.get(name, "-").strip()]
        demands = {name: name in request.POST for name in ("require_proof", "require_review")}
        call(request, "update_project", key=key, clear=emptied, **given, **demands)
        return answers.done(request, f"{key} is saved.")
    frame = Settings(request, "Projects")
    if not (found := next((one for one in frame.projects if one.ref == key), None)):
        raise NotFound(f"No project {key}.")
    me = next(one for one in call(request, "list_users").users if one.name == request.user.get_username())
    return frame.show(
        "settings/project.html", {"project": found, "is_admin": me.is_owner or me.roles.get(key) == "admin"}
    )
