"""Where a ref leads, and the small changes that its page makes."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from afterchat import render as as_text
from afterchat.background import looking
from afterchat.domain import citations, long_texts, refs, workspace_refs
from afterchat.domain.tiers import TIERS
from afterchat.errors import Invalid, NotFound
from afterchat.schemas.commits import CommitOut
from afterchat.schemas.diffs import DiffOut
from afterchat.schemas.records import RESTORED, LinkOut, RecordDetail
from afterchat.text.controls import visible
from afterchat.web import answers
from afterchat.web.calls import asked, call, get, number, posted
from afterchat.web.frame import Frame
from afterchat.web.text import changes, hits, links
from afterchat.web.text.diffs import diff_rows
from afterchat.web.views import files, workspaces

_SHARED = ("tags", "untag", "link", "unlink", "deleted")
_OF_A_TEXT = (*_SHARED, "revert_to", "if_revision", "move_to")
_OF_THE_QUEUE = ("priority", "before", "after")
# A form with one of these fields left blank clears it.
_EMPTIED = ("not_before", "assignee", "scope")
_CHANGED = {
    "task": (
        *_OF_A_TEXT,
        *_OF_THE_QUEUE,
        "status",
        "reason",
        "comment",
        "parent",
        "blocked_by",
        "blocks",
        *_EMPTIED,
    ),
    "note": (*_OF_A_TEXT, "tier", "kind", "supersedes", "superseded_by"),
    "file": (*_SHARED, "name"),
}
_ELSEWHERE = {"credential": "/settings/credentials", "runner": "/settings/runners"}
_WITH_A_STATUS = {
    "backlog": "in Backlog",
    "todo": "in To do",
    "doing": "in Doing",
    "review": "in review",
    "done": "done",
    "dropped": "dropped",
}
_IN_A_TIER = {"pinned": "pinned", "desk": "on the desk", "archive": "archived"}
_TIMELINE = 50
_OFFERED_ASSIGNEES = 4
_UNSHOWN = ("task_reordered", "linked", "unlinked", "harness_step")


@answers.reading
def record(request: HttpRequest, ref: str) -> HttpResponse:
    if place := workspace_refs.parse(ref):
        return workspaces.place(request, ref, place)
    citation = citations.parse(ref)
    parsed = refs.parse(ref)
    frame = Frame(request, "Board", activity=bool(citation), looks=bool(parsed and parsed.type == "task"))
    own = parsed.record if parsed and parsed.entry else ref
    found = get(request, citation.file if citation else own, **asked(request, "revision"))
    if isinstance(found, CommitOut):
        return _commit(frame, found)
    if isinstance(found, DiffOut):
        frame.project = found.project
        return frame.show("changes.html", {"diff": found, "changes": changes.shown(found)})
    if not isinstance(found, RecordDetail):
        return redirect(_ELSEWHERE.get(found.type) or f"/board?project={found.ref}")
    frame.project = found.project
    frame.section = {"task": "Board", "note": "Notes", "file": "Files"}[found.type]
    is_current = found.revision == found.current_revision
    context: dict[str, Any] = {
        "record": found,
        "may_write": found.project in frame.writable_keys and not found.purged,
        "may_edit": found.project in frame.writable_keys and is_current and not found.deleted,
        "is_current": is_current,
        "diff": diff_rows(found.diff or ""),
        "links": _by_relation(found.links),
        "tiers": TIERS,
        "matches": _matches(request, found, parsed.entry if parsed else None),
    }
    if found.purged:
        return frame.show("record.html", context)
    if found.type == "file":
        if citation and citation.has_place:
            context["matches"].clear()  # The match is in its lines, even if its name has the same words.
        return frame.show("file.html", context | files.view(request, found, citation or citations.Citation(found.ref)))
    if found.type == "task" or found.kind == "question":
        context["waiting"] = call(request, "list_waiting", ref=found.ref)
    if found.changes:
        context["changes"] = changes.shown(get(request, found.changes.ref), changes.ON_A_TASKS_PAGE)
    if found.type == "task":
        context |= _timeline(request, found, parsed.entry if parsed else None)
    if found.type == "task" and context["may_edit"] and not found.closed_at:
        if "release" in request.GET and not number(request, "release"):
            # The address says what the reader has seen, since the page changes by itself while it is read.
            through = call(request, "preview_release", refs=[found.ref]).through
            return redirect(f"{links.address(found.ref)}?release={through}")
        context |= _routing(request, found)
    return frame.show(f"{found.type}.html", context)


def _matches(request: HttpRequest, record: RecordDetail, entry: int | None) -> hits.Matches:
    """Find what a search's hit points at, and name the part of the page that has it."""
    fingerprint = request.GET.get("at", "")
    if entry:
        return hits.among(
            fingerprint, {one.ref: one.text for one in record.entries if one.ref == f"{record.ref}.{entry}"}
        )
    texts = {"title": record.title, "reason": record.reason or ""}
    texts |= {field.name: text for field, text in long_texts.filled(record).items()}
    texts["acceptance"] = "\n".join(one.text for one in record.acceptance or ())
    return hits.among(fingerprint, texts)


def _routing(request: HttpRequest, task: RecordDetail) -> dict[str, Any]:
    names = call(request, "list_assignees", project=task.project).names
    context = {"assignees": names, "likely_assignees": names[:_OFFERED_ASSIGNEES]}
    if through := number(request, "release"):
        preview = call(request, "preview_release", refs=[task.ref], through=through)
        edits = [(one, diff_rows(visible(one.diff))) for one in preview.changes]
        context |= {"release": preview, "release_changes": edits}
    return context


def _commit(frame: Frame, commit: CommitOut) -> HttpResponse:
    frame.project = commit.project
    frame.section = "Search"
    paths = [(path, commit.renamed_from.get(path)) for path in commit.paths]
    context = {"commit": commit, "paths": paths, "more_paths": commit.path_count - len(paths)}
    matches = hits.among(frame.request.GET.get("at", ""), {"body": commit.body})
    return frame.show("commit.html", context | {"matches": matches})


def _by_relation(found: list[LinkOut]) -> dict[str, list[LinkOut]]:
    groups: dict[str, list[LinkOut]] = {}
    for link in found:
        groups.setdefault(link.relation, []).append(link)
    return groups


def _timeline(request: HttpRequest, task: RecordDetail, wanted: int | None) -> dict[str, Any]:
    """List a task's entries, and between them the events that have none."""
    history = call(request, "history", ref=task.ref, limit=_TIMELINE)
    events = history.events
    here = f"{task.ref}.{wanted}" if wanted else None
    if here and all(entry.ref != here for entry in task.entries):
        raise NotFound(f"{task.ref} has no entry {wanted}.")
    entries = task.entries if here or "all" in request.GET else task.entries[-_TIMELINE:]
    entry_events = [(f"{task.ref}.{one.facts['entry']}", one) for one in events if "entry" in one.facts]
    of_entry = dict(entry_events)
    # By the ledger's order, which a clock cannot upset. Entries from before these events stay as they are numbered.
    made = {ref: one.number for ref, one in entry_events if one.kind != "purged"}
    rows = [(made.get(one.ref, 0), {"entry": one, "event": of_entry.get(one.ref)}) for one in entries]
    rows += [(one.number, {"event": one}) for one in events if "entry" not in one.facts and one.kind not in _UNSHOWN]
    rows += [(damaged, {"damaged": damaged}) for damaged in history.damaged]
    timeline = [row for _, row in sorted(rows, key=lambda pair: pair[0])]
    return {"timeline": timeline, "earlier": len(task.entries) - len(entries), "here": here}


@answers.writing
def change(request: HttpRequest, ref: str) -> HttpResponse:
    if not (parsed := refs.parse(ref.partition("#")[0].partition(":")[0])):
        raise NotFound(f"{ref} is not a ref.")
    if "instruct" in request.POST:
        text = posted(request, "comment").get("comment")
        logged = call(request, "log_work", task=ref, kind="instructions", text=text)
        return answers.saved(request, "Your instructions are saved.", logged)
    given = posted(request, *_CHANGED[parsed.type])
    if (relation := request.POST.get("relation")) in _CHANGED[parsed.type]:
        given[relation] = request.POST.get("other", "")
    if blank := [name for name in _EMPTIED if name in given and not given[name].strip()]:
        given["clear"] = " ".join(blank)
    if "name" in given and not given["name"].strip():
        raise Invalid("A file needs a name. Nothing was saved.")
    if not any(value.strip() for value in given.values()):
        raise Invalid("Write something first.")
    if "status" in given:
        # A new status ends a claim, and its worktree's head must be on record by then.
        looking.look_around()
    result = call(request, f"update_{parsed.type}", ref=ref, **given)
    if "deleted" in given:
        # The confirmation says so already.
        result.notices = [notice for notice in result.notices if notice != RESTORED]
    leaves = "revert_to" in given or "move_to" in given
    return answers.saved(request, _confirmation(result, given), result, go=links.address(result.ref) if leaves else "")


@answers.writing
def release(request: HttpRequest, ref: str) -> HttpResponse:
    # Without a number, all of it counts as unseen.
    through = request.POST.get("through", "").strip() or 0
    task = call(request, "release_task", refs=[ref], through=through).tasks[0]
    return answers.done(request, f"{task.ref} is released.", go=links.address(task.ref))


def _confirmation(result: Any, given: dict[str, str]) -> str:
    if "deleted" in given:
        return f"{result.ref} is {'deleted. Its page can restore it' if result.deleted else 'restored'}."
    if "revert_to" in given:
        return f"{result.ref} reads as it did in revision {given['revert_to']}."
    if "name" in given:
        return f"{result.ref} is now named {result.title}."
    if given.get("tier") == "archive" and result.tier == "desk":
        return f"{result.ref} stays on the desk until its loose ends are settled."
    if "tier" in given and result.tier:
        return f"{result.ref} is {_IN_A_TIER[result.tier]}."
    if "status" in result.changed:
        return f"{result.ref} is now {_WITH_A_STATUS[result.status]}."
    return "Your comment is added." if "comment" in given else f"{result.ref} is saved."


@answers.reading
def runbook(request: HttpRequest, ref: str) -> HttpResponse:
    text = as_text.text(call(request, "get_runbook", task=ref))
    return HttpResponse(text, content_type="text/plain; charset=utf-8")
