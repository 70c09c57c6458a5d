from afterchat.domain import citations, refs
from afterchat.domain.caller import Caller
from afterchat.domain.commits import is_hash
from afterchat.domain.diffs import SUFFIX as DIFF_SUFFIX
from afterchat.errors import Invalid, NotFound, Refused
from afterchat.messages import Arg, joined, say
from afterchat.ops.core import lookup, usage
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.files import read
from afterchat.ops.records import commits, describe, diffs, origins, releases, revisions, stories
from afterchat.ops.workspaces import listing
from afterchat.schemas.files import ReadFile
from afterchat.schemas.reading import Get, Got, Readable
from afterchat.schemas.records import OriginOut, RecordDetail, RevisionOut
from afterchat.schemas.runs import RunOut
from afterchat.store.models import Entry, Event, FormerRef, Origin, Record, Revision
from afterchat.store.prepared import Prepared

_OF_A_REVISION = ("number", "created_at", "created_by", "fields")
_latest_revisions = Prepared(
    lambda pk, last: (
        Revision.objects.filter(record=pk, number__lte=last).order_by("-number").values_list(*_OF_A_REVISION)[:10]
    )
)
_origin = Prepared(lambda pk: Origin.objects.filter(record=pk))
_entries = Prepared(lambda pk: Entry.objects.filter(record=pk).order_by("number"))
_former_refs = Prepared(lambda pk: FormerRef.objects.filter(record=pk).values_list("ref"))
_kinds = Prepared(lambda refs: Event.objects.filter(ref__in=refs).values_list("kind").distinct())


def get(caller: Caller, args: Get) -> Got:
    """Read tasks, notes, files, citations, entries or projects in full. It fails only if none of them can be read."""
    may = rights(caller)
    if args.revision and len(args.refs) > 1:
        raise Invalid(say("{} goes with one ref. Ask for each record in a call of its own.", Arg("revision")))
    items, missing = [], []
    for ref in dict.fromkeys(args.refs):
        try:
            items.append(_one_or_commit(may, ref, args.revision))
        except NotFound as error:
            missing.append(str(error))
    if not items:
        raise NotFound(joined(" ", missing[:10]))
    return Got(items=items, missing=missing, cursor=args.cursor)


def _one_or_commit(may: Rights, ref: str, revision: int | None) -> Readable:
    """Take it for a hash last, since a project's key or an imported id may look like one."""
    try:
        return _one(may, ref, revision)
    except NotFound:
        if not is_hash(ref):
            raise
    return commits.whole(may, commits.one(may, ref))


def _one(may: Rights, ref: str, revision: int | None) -> Readable:
    if found := listing.one(may, ref):
        return found
    if (citation := citations.parse(ref)) and citation.has_place:
        try:
            return read.read(may, ReadFile(ref=ref))
        except Refused as error:
            raise NotFound(str(error)) from None
    if ref.lower().endswith(DIFF_SUFFIX):
        return diffs.whole(may, ref[: -len(DIFF_SUFFIX)])
    if refs.is_key(ref):
        return describe.projects(may, [lookup.project(may, ref.upper())])[0]
    try:
        record, entry = lookup.record_or_entry(may, ref)
    except NotFound:
        imported = lookup.imported_as(may, ref)
        # An issue's number has been looked for already, within the folder's project.
        if len(imported) != 1 or refs.is_issue(ref):
            raise
        record, entry = imported[0], None
    usage.opened(record.pk)
    return describe.entries(may, [entry])[0] if entry else _detail(may, record, revision)


def _why_unreleased(may: Rights, task: Record, former_refs: list[str], run: RunOut | None) -> str | None:
    """Say it only where a dispatcher is expected. Whoever is at work on the task must not take it for a halt."""
    if not task.is_open or task.deleted_at or (run and run.state == "live"):
        return None
    if task.assignee or "task_dispatched" in _kinds.flat([task.ref, *former_refs]):
        return releases.unreleased(may, [task]).get(task.pk)
    return None


def _origin_of(record: Record, origin: Origin) -> OriginOut:
    clashes = origins.open_clashes(origin, record)
    return OriginOut(source=origin.source, id=origin.source_id, author=origin.author or None, clashes=clashes)


def _detail(may: Rights, record: Record, revision: int | None) -> RecordDetail:
    current = record.revision
    diff = None
    if revision and not record.purged_at:
        before, state = revisions.replay(record, revision)
        diff = revisions.diff(before, state) if before else ""
        # Only this copy goes back in time; it is never saved.
        for name, value in (state | {"revision": revision}).items():
            setattr(record, name, value)
        record.closed_at = None if record.is_open else record.closed_at
    latest = _latest_revisions(record.pk, record.revision)
    shown = [RevisionOut(**dict(zip(_OF_A_REVISION, row, strict=True))) for row in reversed(latest)]
    if revision:
        record.updated_at, record.updated_by_id = shown[-1].created_at, shown[-1].created_by
    origin = _origin.first(record.pk)
    fields = describe.whole(may, record)
    if record.revision == current:
        stories.add(may, [(record, fields)])
    entries = _entries(record.pk)
    for entry in entries:
        entry.record = record
    former_refs = _former_refs.flat(record.pk)
    if record.revision == current:
        fields["unreleased"] = _why_unreleased(may, record, former_refs, fields.get("run"))
    return RecordDetail(
        **fields,
        former_refs=[ref for ref in former_refs if may.reads(ref.partition("-")[0])],
        origin=_origin_of(record, origin) if origin else None,
        entries=describe.entries(may, entries),
        revisions=shown,
        current_revision=current,
        diff=diff,
        changes=diffs.summary(may, record) if fields.get("run") and record.revision == current else None,
    )
