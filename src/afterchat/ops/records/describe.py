"""From records to what one caller may see of them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import Any, Literal

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from afterchat.domain.vocabulary import OPEN_STATUSES
from afterchat.ops.core import event_lines, sound_events
from afterchat.ops.core.access import Rights
from afterchat.ops.records import answers, citations, claims, deliveries, readiness, tiers
from afterchat.schemas.projects import Policy, ProjectOut
from afterchat.schemas.records import EntryOut, FileOut, Item, LinkName, LinkOut, Saved
from afterchat.schemas.runs import Mark, RunOut
from afterchat.store.ledger import Write
from afterchat.store.models import Entry, File, Link, Project, Record, Run
from afterchat.store.models.records import LIVE_REPLACEMENT, OPEN_BLOCKER, TEXTS
from afterchat.store.models.work import HANDED_OVER
from afterchat.store.prepared import Prepared, counted

# What a relation is called at its source and at its target, in the order in which they are shown.
_NAMES: dict[str, tuple[LinkName, LinkName]] = {
    "supersedes": ("supersedes", "superseded_by"),
    "parent": ("parent", "subtask"),
    "blocked_by": ("blocked_by", "blocks"),
    "cites": ("cites", "cited_by"),
    "related": ("related", "related"),
    "mention": ("mentions", "mentioned_by"),
}
_ORDER = [name for names in _NAMES.values() for name in names]

_in_brief = Prepared(lambda ids: Record.objects.brief().filter(pk__in=ids))
# With the relations named once more, or SQLite would read all links of each.
_blockers_and_parents = Prepared(
    lambda ids: (
        Link.objects.filter(OPEN_BLOCKER | Q(relation="parent", target__deleted_at=None))
        .filter(source__in=ids, relation__in=("blocked_by", "parent"))
        .order_by("pk")
        .values_list("source", "relation", "target__ref", "target__project")
    )
)
_blocked_tasks = Prepared(
    lambda ids: (
        Link.objects.filter(OPEN_BLOCKER, target__in=ids, source__status__in=OPEN_STATUSES, source__deleted_at=None)
        .order_by("pk")
        .values_list("target", "source__ref", "source__project")
    )
)
_replacements = Prepared(
    lambda ids: (
        Link.objects.filter(LIVE_REPLACEMENT, target__in=ids)
        .order_by("pk")
        .values_list("target", "relation", "source__ref", "source__project")
    )
)
_link_rows = Prepared(
    lambda pk: (
        Link.objects.filter(Q(source=pk) | Q(target=pk))
        .order_by("pk")
        .values_list("source", "relation", "target", "place")
    )
)
_last_runs = Prepared(lambda ids: Run.objects.filter(task__in=ids, is_last=True).defer("base"))
_types_and_sizes = Prepared(lambda ids: File.objects.filter(pk__in=ids).values_list("pk", "media_type", "size"))
_other_ends = Prepared(
    lambda ids: Record.objects.filter(pk__in=ids).values_list(
        *("pk", "project", "deleted_at", "ref", "title", "status", "kind"),
        Exists(Link.objects.filter(LIVE_REPLACEMENT, target=OuterRef("pk"))),
    )
)
# By record and relation. A None is an end that the caller may not read: its effect shows, its name does not.
_Ends = defaultdict[tuple[int, str], list[str | None]]
_MOST_PASSAGES = 200


def in_brief(order: Sequence[int]) -> list[Record]:
    found = {record.pk: record for record in _in_brief(order)}
    return [found[pk] for pk in order]


def _ids(records: Sequence[Record], record_type: str) -> list[int]:
    return [record.pk for record in records if record.type == record_type]


def items(may: Rights, records: Sequence[Record]) -> list[tuple[Record, dict[str, Any]]]:
    """Pair each record with its fields of `Item`, at the cost of a query for each type."""
    tasks = _ids(records, "task")
    ends: _Ends = defaultdict(list)
    blockers = defaultdict(list)
    for pk, relation, ref, project in _blockers_and_parents(tasks) + _replacements(_ids(records, "note")):
        ends[pk, relation].append(ref if may.reads(project) else None)
        if relation == "blocked_by":
            blockers[pk].append(ref)
    runs = {run.task_id: run for run in _last_runs(tasks)}
    more = defaultdict(dict, tiers.described(may, records, {one.pk for one in records if ends[one.pk, "supersedes"]}))
    for pk, merge in deliveries.described(may, records, runs).items():
        more[pk]["merge"] = merge
    for pk, asked in answers.questions_of(may, [record for record in records if record.type == "note"]).items():
        more[pk]["answers"] = asked
    doing = {record.pk for record in records if record.status == "doing"}
    left_blocked = [pk for pk, run in runs.items() if run.ending == "blocked" and pk in doing]
    left = [pk for pk, run in runs.items() if pk in doing and claims.is_left(run)]
    waits = readiness.waits(may, records, blockers, {pk for pk in tasks if ends[pk, "parent"]}, left)
    for pk, questions in answers.since_the_end_of(may, [runs[pk] for pk in left_blocked]).items():
        more[pk]["answered_questions"] = questions
    for pk, media_type, size in _types_and_sizes(_ids(records, "file")):
        more[pk] = {"media_type": media_type, "size": size}
    return [
        (record, _item(record, ends, runs.get(record.pk), waits[record.pk]) | more[record.pk]) for record in records
    ]


def item(may: Rights, record: Record) -> Item:
    [(_, fields)] = items(may, [record])
    return Item(**fields)


def waiting_on(may: Rights, records: Sequence[Record]) -> dict[int, list[str]]:
    """Find the open tasks that each record blocks."""
    waiting = defaultdict(list)
    for pk, ref, project in _blocked_tasks(_ids(records, "task")):
        if may.reads(project):
            waiting[pk].append(ref)
    return waiting


def _item(record: Record, ends: _Ends, run: Run | None = None, waits: Sequence[str] = ()) -> dict[str, Any]:
    item = {
        "ref": record.ref,
        "type": record.type,
        "project": record.project_id,
        "title": record.title,
        "tags": record.tags,
        "revision": record.revision,
        "created_at": record.created_at,
        "created_by": record.created_by_id,
        "updated_at": record.updated_at,
        "updated_by": record.updated_by_id,
        "deleted": record.deleted_at is not None,
        "purged": record.purged_at is not None,
    }
    if record.type == "file":
        return item
    if record.type == "note":
        replacements = ends[record.pk, "supersedes"]
        readable = [ref for ref in replacements if ref]
        return item | {"kind": record.kind, "superseded": bool(replacements), "superseded_by": readable}
    blockers = ends[record.pk, "blocked_by"]
    claim = claims.described(run, record.ref) if run else None
    not_ready = _why_not_ready(record, waits, claim)
    return item | {
        "status": record.status,
        "priority": record.priority,
        "assignee": record.assignee,
        "parent": next(iter(ends[record.pk, "parent"]), None),
        "blocked_by": [ref for ref in blockers if ref],
        "ready": not_ready is None,
        "not_ready": not_ready,
        "waits": list(waits),
        "not_before": record.waits_until,
        "run": claim,
    }


def _why_not_ready(task: Record, waits: Sequence[str], run: RunOut | None) -> str | None:
    if task.deleted_at:
        return "it is deleted"
    is_resumable = task.status == "doing" and run and (run.state == "silent" or run.ending in HANDED_OVER)
    reasons = [] if task.status == "todo" or is_resumable else [f"its status is {task.status}"]
    if run and run.state == "live":
        reasons = [f"{run.actor} holds it"]
    return "; ".join([*reasons, *waits]) or None


def whole(may: Rights, record: Record) -> dict[str, Any]:
    """Give the fields of `RecordOut`."""
    links = _links(may, record)
    # With no link at all there is nothing more to ask, which is the usual case for a new record.
    if links is None and record.type == "note":
        fields = _item(record, defaultdict(list)) | tiers.described(may, [record], set()).get(record.pk, {})
    else:
        [(_, fields)] = items(may, [record])
    fields |= {name: getattr(record, name) for name in ("uuid", "closed_at", "scope", *TEXTS)}
    file = _file(may, record.file) if record.type == "file" and not record.purged_at else None
    return fields | {"links": links or [], "file": file, "needs_review": bool(record.needs_review)}


def _file(may: Rights, file: File) -> FileOut:
    is_hidden = file.source in ("member", "copy") and not may.reads(file.source_detail.partition("-")[0])
    part = None if file.members else file.parts.first()
    why = file.why_no_text or None
    if not why and part and not part.lines:
        why = part.why_no_text or "it is empty"
    text: Literal["ready", "none"] = "ready" if file.text_size else "none"
    plain = ("sha256", "source", "members", "cited", "text_size", "meaning_size")
    return FileOut(
        **{name: getattr(file, name) for name in plain},
        text=text if file.extractor else "pending",
        source_detail="" if is_hidden else file.source_detail,
        why_no_text=why,
        encoding=(part.encoding or None) if part else None,
        lines=part.lines if part else 0,
        pages=len(part.pages) if part else 0,
        indexed_size=file.text_size if file.next_part is None else file.indexed_to,
    )


def _links(may: Rights, record: Record) -> list[LinkOut] | None:
    if not (rows := _link_rows(record.pk)):
        return None
    # A file that was deleted while this record was is still what it cites.
    cited = {target for source, _, target, place in rows if place and source == record.pk}
    others = {target if source == record.pk else source for source, _, target, _ in rows}
    seen = {
        pk: shown
        for pk, project, deleted_at, *shown in _other_ends(others)
        if may.reads(project) and (not deleted_at or pk in cited)
    }
    joined = {
        end for source, relation, target, place in rows if place or relation != "mention" for end in (source, target)
    }
    found = {}
    for source, relation, target, place in rows:
        other = target if source == record.pk else source
        if other in seen and (place or not (relation == "mention" and other in joined)):
            ref, title, status, kind, replaced = seen[other]
            name = _NAMES["cites" if place else relation][source != record.pk]
            link = LinkOut(relation=name, ref=ref, title=title, state=status or kind or "file", superseded=replaced)
            if place:
                link.citation = (ref if name == "cites" else record.ref) + place
            found[name, other, place] = link
    _add_passages({key: link for key, link in found.items() if link.relation == "cites"})
    return sorted(found.values(), key=lambda link: _ORDER.index(link.relation))


def _add_passages(cited: dict[tuple[LinkName, int, str], LinkOut]) -> None:
    files: dict[int, Record] = {}
    for (_, pk, _), link in islice(cited.items(), _MOST_PASSAGES):
        files[pk] = files.get(pk) or Record.objects.brief().get(pk=pk)
        link.passage, link.passage_is_whole = citations.passage(link.citation or "", files[pk])


def saved(
    write: Write,
    may: Rights,
    record: Record,
    outcome: Literal["created", "repeated", "updated", "unchanged"],
    changed: Sequence[str] = (),
) -> Saved:
    return Saved(**whole(may, record), outcome=outcome, changed=list(changed), notices=write.notices)


def entries(may: Rights, found: Sequence[Entry]) -> list[EntryOut]:
    marked = marks(may, [entry.event for entry in found if entry.kind in ("handover", "finish") and entry.event])
    return [_entry(entry, marked.get(entry.event or 0)) for entry in found]


def marks(may: Rights, events: Sequence[int]) -> dict[int, Mark]:
    found = {}
    for event in sound_events.by_number(events).values():
        found[event.number] = Mark(time=event.time, source="absent")
        if git := event_lines.git_of(may, event):
            strings = event_lines.strings_of(event)
            found[event.number] = Mark(
                time=event.time,
                worktree=strings.get("worktree") or None,
                worked_on=strings.get("worked_on", []),
                source="reported" if git.reported else "computed",
                is_this_repository=bool(may.caller.checkout) and may.folder_project in (git.project, event.project),
                **git.model_dump(include={"branch", "head", "changed", "changed_count"}),
            )
    return found


def policy(project: Project, task: Record | None = None) -> Policy:
    return Policy(
        verify=project.verify or None,
        verify_minutes=project.verify_minutes,
        require_proof=project.require_proof,
        require_review=project.require_review or bool(task and task.needs_review),
        idle_hours=project.idle_hours,
        main_branch=project.main_branch or None,
        setup=project.setup or None,
        repository=project.repository or None,
        credentials=project.credentials.split(),
    )


def _entry(found: Entry, git: Mark | None) -> EntryOut:
    return EntryOut(
        ref=found.ref,
        kind=found.kind,
        text=found.text,
        created_at=found.created_at,
        created_by=found.created_by_id,
        source_author=found.source_author or None,
        purged=not found.salt,
        withdrawn=bool(found.withdrawn),
        git=git,
    )


def _counts(keys: list[str]) -> QuerySet[Project, Any]:
    live = Record.objects.live().filter(project=OuterRef("pk"))
    each = (live.filter(type="task", status__in=OPEN_STATUSES), live.filter(type="note"), live.filter(type="file"))
    return Project.objects.filter(key__in=keys).values_list("key", *(Subquery(counted(one)) for one in each))


_counts_by_project = Prepared(_counts)


def projects(
    may: Rights, found: Sequence[Project] | QuerySet[Project], counts: dict[str, dict[str, int]] | None = None
) -> list[ProjectOut]:
    """Describe the projects. `counts` are their open tasks, notes and files, for a caller that has counted them."""
    if counts is None:
        rows = _counts_by_project([project.key for project in found])
        counts = {key: {"open_tasks": tasks, "notes": notes, "files": files} for key, tasks, notes, files in rows}
    return [
        ProjectOut(
            ref=project.key,
            name=project.name,
            description=project.description,
            created_at=project.created_at,
            writable=may.writes(project.key),
            policy=policy(project),
            **counts[project.key],
        )
        for project in found
    ]
