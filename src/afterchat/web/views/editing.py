"""Writing a task or a note. Whatever goes wrong, what was typed stays in the form."""

from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse

from afterchat.errors import Conflict, Invalid, NotFound
from afterchat.ops import revisions
from afterchat.ops.undo import merge
from afterchat.schemas.records import RecordDetail
from afterchat.schemas.tiers import TIERS
from afterchat.web import answers
from afterchat.web.calls import asked, call, listed, posted
from afterchat.web.frame import Frame
from afterchat.web.tags import prose
from afterchat.web.text import links
from afterchat.web.views.records import diff_rows

_TEXTS = {"task": ("title", "context", "direction", "acceptance"), "note": ("title", "body")}
_AT_FIRST = {"task": ("status", "priority", "parent", "needs_review"), "note": ("kind", "tier", "supersedes", "link")}
_SECTIONS = {"task": "Board", "note": "Notes"}


@answers.reading_or_writing
def new(request: HttpRequest, kind: str) -> HttpResponse:
    names = (*_TEXTS[kind], *_AT_FIRST[kind], "project", "tags")
    if request.method != "POST":
        context = {"type": kind, "values": asked(request, *names), "tiers": TIERS}
        return Frame(request, _SECTIONS[kind]).show("edit.html", context)
    given = _as_arguments(posted(request, *names))
    made = call(request, f"create_{kind}", **given)
    return answers.saved(
        request, f"{made.ref} is added.", made, go=links.address(made.ref) * ("stay" not in request.POST)
    )


@answers.reading_or_writing
def edit(request: HttpRequest, ref: str) -> HttpResponse:
    frame, now = Frame(request, ""), _read(request, ref)
    frame.project, frame.section = now.project, _SECTIONS[now.type]
    context = {"type": now.type, "record": now, "values": _texts(now)}
    if request.method != "POST":
        return frame.show("edit.html", context)
    base = _texts(_read(request, ref, request.POST.get("if_revision")))
    ours, theirs = base | posted(request, *base), _texts(now)
    if not ours["title"].strip():
        raise Invalid("It needs a title.")
    edited = {name: text for name, text in ours.items() if text not in (base[name], theirs[name])}
    if all(theirs[name] == base[name] for name in edited):
        # Otherwise somebody has written since the read just above, and the form is judged again.
        with suppress(Conflict):
            emptied = [name for name, text in edited.items() if not text.strip()]
            arguments = {"ref": now.ref, "if_revision": now.revision, "clear": emptied, **_as_arguments(edited)}
            result = call(request, f"update_{now.type}", **arguments)
            return answers.saved(request, f"{now.ref} is saved.", result, go=links.address(now.ref))
        theirs = _texts(now := _read(request, ref))
    merged = {name: merge.both_edits(base[name], text, theirs[name]) for name, text in edited.items()}
    conflict = {
        "record": now,
        "values": theirs | {name: text if is_whole else ours[name] for name, (text, is_whole) in merged.items()},
        "conflict": {"is_merged": all(is_whole for _, is_whole in merged.values())},
        "diff": diff_rows(revisions.diff(base, theirs)),
    }
    return frame.show_once("edit.html", context | conflict, status=409)


def _read(request: HttpRequest, ref: str, revision: str | None = None) -> RecordDetail:
    found = call(request, "get", refs=[ref], revision=revision).items[0]
    if not isinstance(found, RecordDetail) or found.type not in _TEXTS or found.purged:
        raise NotFound("Only a task or a note can be edited.")
    return found


def _texts(record: RecordDetail) -> dict[str, str]:
    """As a form gives them back."""
    texts = record.model_dump(include=set(_TEXTS[record.type]))
    if "acceptance" in texts:
        texts["acceptance"] = "\n".join(one.text for one in record.acceptance)
    return {name: texts[name].replace("\r\n", "\n").replace("\r", "\n") for name in _TEXTS[record.type]}


def _as_arguments(texts: dict[str, str]) -> dict[str, Any]:
    """As a list, or a criterion that begins with a dash or a bracket would be read as something else."""
    criteria = [line.strip() for line in texts.get("acceptance", "").split("\n") if line.strip()]
    return texts | ({"acceptance": criteria} if "acceptance" in texts else {})


@answers.writing
def preview(request: HttpRequest) -> HttpResponse:
    return HttpResponse(prose(request.POST.get("text", ""), {one.ref for one in listed(request, "project")}))
