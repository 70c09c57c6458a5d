"""Writing a task or a note. Whatever goes wrong, what was typed stays in the form."""

from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django_htmx.middleware import HtmxDetails

from afterchat.domain import long_texts
from afterchat.domain.tiers import TIERS
from afterchat.errors import Conflict, Invalid, NotFound
from afterchat.schemas.records import RecordDetail, Saved
from afterchat.web import answers, conflicts
from afterchat.web.calls import asked, call, get, listed, posted
from afterchat.web.frame import Frame
from afterchat.web.tags import prose
from afterchat.web.text import links

_TEXTS = {
    "task": ("title", *long_texts.names_of("task"), "acceptance"),
    "note": ("title", *long_texts.names_of("note")),
}
_AT_FIRST = {
    "task": ("status", "priority", "assignee", "parent", "needs_review"),
    "note": ("kind", "tier", "supersedes", "link"),
}
_SECTIONS = {"task": "Board", "note": "Notes"}


@answers.reading_or_writing
def new(request: HttpRequest, kind: str) -> HttpResponse:
    names = (*_TEXTS[kind], *_AT_FIRST[kind], "project", "tags")
    if request.method != "POST":
        frame = Frame(request, _SECTIONS[kind])
        values = asked(request, *names)
        if old_note := _note_to_replace(request, values.get("supersedes", "")):
            values.setdefault("tags", ", ".join(old_note.tags))
        context = {"type": kind, "values": values, "tiers": TIERS, "texts": _TEXTS[kind], "old_note": old_note}
        return frame.show("edit.html", context)
    made = call(request, f"create_{kind}", **_as_arguments(posted(request, *names)))
    if made.tags and "tags_were_shown" in request.POST and not request.POST.get("tags", "").strip():
        # A note without tags takes those of the note that it replaces, and here the person has removed them.
        made = call(request, "update_note", ref=made.ref, clear="tags")
    if "stay" in request.POST:
        response = answers.saved(request, f"{made.ref} is added.", made)
        response["Afterchat-Added"] = made.ref
        return response
    return _saved(request, f"{made.ref} is added.", made, {"if_revision": made.revision})


def _note_to_replace(request: HttpRequest, ref: str) -> RecordDetail | None:
    with suppress(NotFound):
        return _read(request, ref) if ref else None
    return None


@answers.reading_or_writing
def edit(request: HttpRequest, ref: str) -> HttpResponse:
    if request.method == "POST":
        return _save(request, ref)
    frame = Frame(request, "")
    now = _read(request, ref)
    frame.project = now.project
    frame.section = _SECTIONS[now.type]
    context: dict[str, Any] = {"type": now.type, "record": now, "values": _texts(now), "texts": _TEXTS[now.type]}
    if ref.upper() in now.former_refs:
        context["former_ref"] = ref.upper()
    return frame.show("edit.html", context)


def _save(request: HttpRequest, ref: str) -> HttpResponse:
    now = _read(request, ref)
    base = _base(request, now)
    ours = base | posted(request, *base)
    if not ours["title"].strip():
        raise Invalid("Enter a title.")
    if not conflicts.exists(request, base, ours, _texts(now)):
        # Otherwise somebody has written since the read just above, and the form is judged again.
        with suppress(Conflict):
            return _update(request, now, {name: text for name, text in ours.items() if text != base[name]})
        now = _read(request, ref)
    hidden = {"if_revision": str(now.revision)} | {f"{name}_revision": "" for name in base}
    return conflicts.answer(request, base, ours, _texts(now), hidden, who=now.updated_by)


def _base(request: HttpRequest, now: RecordDetail) -> dict[str, str]:
    """Read the texts that the form's were edited from. A field saved while typing went on has its own revision."""
    at_revision = {str(now.revision): _texts(now)}
    base = {}
    for name in _TEXTS[now.type]:
        revision = request.POST.get(f"{name}_revision") or request.POST.get("if_revision") or str(now.revision)
        if revision not in at_revision:
            try:
                at_revision[revision] = _texts(_read(request, now.ref, revision))
            except NotFound:
                # The store has been restored from before that revision. With no base, all of both texts is kept.
                at_revision[revision] = dict.fromkeys(_TEXTS[now.type], "")
        base[name] = at_revision[revision][name]
    return base


def _update(request: HttpRequest, now: RecordDetail, edited: dict[str, str]) -> HttpResponse:
    stored = _texts(now)
    changed = {name: text for name, text in edited.items() if text != stored[name]}
    arguments = _as_arguments(changed) | {"clear": [name for name, text in changed.items() if not text.strip()]}
    # A new record's form still has these, if they were changed while it was being saved.
    arguments |= posted(request, *_AT_FIRST[now.type], "tags")
    if now.deleted and answers.RESTORE not in request.POST:
        raise answers.Deleted(f"{now.ref} has been deleted, so this is not saved.")
    if now.deleted:
        arguments["deleted"] = False
    result = call(request, f"update_{now.type}", ref=now.ref, if_revision=now.revision, **arguments)
    if result.superseded_by:
        result.notices.append(f"This note was replaced by {result.superseded_by[0]}, which lacks your change.")
    revisions = {f"{name}_revision": result.revision for name in edited}
    return _saved(request, f"{now.ref} is saved.", result, revisions)


def _saved(request: HttpRequest, said: str, record: Saved, revisions: dict[str, int]) -> HttpResponse:
    """Lead on to the record. A page's script is also told how to go on editing it, in case more has been typed."""
    onward = answers.saved(request, said, record, go=links.address(record.ref))
    if not HtmxDetails(request):
        return onward
    editing = {"action": f"/edit/{record.ref}", "draft": record.uuid, "fields": revisions}
    return JsonResponse({"saved": record.ref, "go": onward["Location"], **editing})


def _read(request: HttpRequest, ref: str, revision: str | None = None) -> RecordDetail:
    found = get(request, ref, revision=revision)
    if not isinstance(found, RecordDetail) or found.type not in _TEXTS or found.purged:
        raise NotFound("Only a task or a note can be edited.")
    return found


def _texts(record: RecordDetail) -> dict[str, str]:
    """Give a record's texts as a form would send them back."""
    texts = record.model_dump(include=set(_TEXTS[record.type]))
    if "acceptance" in texts:
        texts["acceptance"] = "\n".join(one.text for one in record.acceptance)
    return {name: texts[name].replace("\r\n", "\n").replace("\r", "\n") for name in _TEXTS[record.type]}


def _as_arguments(texts: dict[str, str]) -> dict[str, Any]:
    """Pass criteria as a list, or one that begins with a dash or a bracket would be read as something else."""
    criteria = [line.strip() for line in texts.get("acceptance", "").split("\n") if line.strip()]
    return texts | ({"acceptance": criteria} if "acceptance" in texts else {})


@answers.writing
def preview(request: HttpRequest) -> HttpResponse:
    return HttpResponse(prose(request.POST.get("text", ""), {one.ref for one in listed(request, "project")}))
