from django.http import HttpRequest, HttpResponse, QueryDict

from afterchat.errors import Invalid, NotFound
from afterchat.schemas.projects import CLEARABLE
from afterchat.web import answers, conflicts
from afterchat.web.calls import as_form, call, edits, posted
from afterchat.web.views.settings import Settings, current_user
from afterchat.web.wording import label

_TEXTS = ("name", "description", "verify", "setup")
_NEVER_EMPTY = ("name", "verify_minutes", "idle_hours")


@answers.reading_or_writing
def projects(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return Settings(request, "Projects").show("settings/projects.html", {})
    made = call(request, "create_project", **posted(request, "key", "name"))
    return answers.done(request, f"{made.ref} is created.", go=f"/board?project={made.ref}")


@answers.reading_or_writing
def project(request: HttpRequest, key: str) -> HttpResponse:
    frame = Settings(request, "Projects")
    if not (found := next((one for one in frame.projects if one.ref == key), None)):
        raise NotFound(f"No project {key}.")
    values = found.model_dump(include={"name", "description"}) | found.policy.model_dump()
    now = as_form(values | {"credentials": " ".join(found.policy.credentials)})
    if request.method == "POST":
        if conflict := _conflict(request, now):
            return conflict
        edited = edits(request, now)
        given = posted(request, *edited)
        _require_filled(given, now)
        emptied = [name for name in CLEARABLE if not given.get(name, "-").strip()]
        demands = {name: name in request.POST for name in ("require_proof", "require_review") if name in edited}
        call(request, "update_project", key=key, clear=emptied, **given | demands)
        return answers.done(request, f"{key} is saved.", go=request.path)
    me = current_user(request)
    context = {"project": found, "shown": now.urlencode(), "is_admin": me.is_owner or me.roles.get(key) == "admin"}
    return frame.show("settings/project.html", context)


def _require_filled(given: dict[str, str], now: QueryDict) -> None:
    """Refuse a blank that cannot be stored. An operation would take it for an argument that was left out."""
    for name in _NEVER_EMPTY:
        if name in given and not given[name].strip():
            raise Invalid(f"Nothing was saved: “{label(name)}” cannot be empty. It is {now[name]} now.")


def _conflict(request: HttpRequest, now: QueryDict) -> HttpResponse | None:
    """Answer with both edits, if somebody else has changed one of the same texts since the form was shown."""
    if "shown" not in request.POST:
        return None
    shown = QueryDict(request.POST["shown"], mutable=True)
    base, theirs = _texts(shown), _texts(now)
    ours = base | posted(request, *_TEXTS)
    if not conflicts.exists(request, base, ours, theirs):
        return None
    for name, text in theirs.items():
        shown[name] = text
    return conflicts.answer(request, base, ours, theirs, {"shown": shown.urlencode()})


def _texts(form: QueryDict) -> conflicts.Texts:
    return {name: form.get(name, "").replace("\r\n", "\n") for name in _TEXTS}
