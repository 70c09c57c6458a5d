from afterchat.errors import Forbidden, Refused
from afterchat.ops import links, lookup, projects, records, revisions, tasks
from afterchat.ops.access import Rights, rights
from afterchat.ops.memory import boxes
from afterchat.schemas import refs
from afterchat.schemas.caller import Caller
from afterchat.schemas.imports import ImportBatch, ImportedComment, ImportedLink, ImportedRecord, ImportReport, Remark
from afterchat.store.index import writer
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Origin, Project


def import_batch(caller: Caller, args: ImportBatch) -> ImportReport:
    """Bring in one batch of another tool's records or links. What an earlier batch brought in is left alone."""
    with writing(caller) as write:
        may = rights(caller)
        is_new = bool(args.project) and not Project.objects.filter(key=args.project).exists()
        if args.project and is_new:
            projects.create(write, may, args.project)
            may = rights(caller)
        project = lookup.project_to_write(may, args.project)
        report = ImportReport(project=project.key, project_created=is_new)
        ids = {item.id for items in (args.records, args.comments, args.links) for item in items}
        ids |= {link.target for link in args.links}
        earlier = Origin.objects.filter(project=project, source=args.source, source_id__in=ids)
        origins = {origin.source_id: origin for origin in earlier}
        for item in args.records:
            if not (origin := origins.get(item.id)):
                origins[item.id] = _add_record(write, project, args.source, item, report)
            elif origin.version in (item.version, ""):
                report.unchanged += 1
            else:
                ref = origin.record.ref if may.reads(origin.record.project_id) else "another record"
                reason = f"it was imported before as {ref} and has changed in the source since; that one is kept"
                report.skipped.append(Remark(line=item.line, id=item.id, reason=reason))
        for comment in args.comments:
            if why_not := _add_comment(write, may, origins.get(comment.id), comment, report):
                reason = f"its comment {comment.number} is left out: {why_not}"
                report.skipped.append(Remark(line=comment.line, id=comment.id, reason=reason))
        for link in args.links:
            if why_not := _add_link(write, may, origins, link, report):
                reason = f"its link ({link.relation} {link.target}) is left out: {why_not}"
                report.skipped.append(Remark(line=link.line, id=link.id, reason=reason))
        return report


def _add_record(write: Write, project: Project, source: str, item: ImportedRecord, report: ImportReport) -> Origin:
    record = records.new(write, project, item.type, title=item.title, tags=records.with_tags(item.tags))
    record.created_at = item.created_at or item.updated_at or write.now
    record.updated_at = item.updated_at or item.closed_at or record.created_at
    if item.type == "note":
        record.kind, record.body = "note", item.text
        report.notes += 1
    else:
        record.context, record.direction, record.priority = item.text, item.direction, item.priority
        record.status = item.status
        record.reason = item.reason or (f"Dropped in {source}." if item.status == "dropped" else "")
        record.closed_at = item.closed_at
        tasks.set_criteria(record, item.acceptance)
        report.tasks += 1
    # Its text is not read for refs: whatever looks like one there belongs to the other tool.
    revisions.save(write, record, None, imported=True)
    writer.index_new(record, item.id)
    # Another tool's closed work is history, whatever was left unticked in it.
    if (record.type == "note" or record.is_open) and "[ ]" in record.written():
        boxes.count(record)
    if (ref := refs.parse(item.id)) and ref.project == project.key and ref.record != record.ref:
        reason = f"it is now {record.ref}. Its old id reads like one of this project's refs, and as a ref means another"
        report.adjusted.append(Remark(line=item.line, id=item.id, reason=reason))
    return Origin.objects.create(
        record=record, project=project, source=source, source_id=item.id, author=item.author, version=item.version
    )


def _add_comment(
    write: Write, may: Rights, origin: Origin | None, comment: ImportedComment, report: ImportReport
) -> str | None:
    """Returns why it cannot be added, if it cannot."""
    if origin and comment.number <= origin.comments:
        return None
    if (
        not origin
        or origin.record.type != "task"
        or origin.record.deleted_at
        or not may.writes(origin.record.project_id)
    ):
        return "it has no imported task that can be written to"
    at = comment.created_at or origin.record.updated_at
    records.add_entry(write, origin.record, comment.text, at=at, author=comment.author, imported=True)
    origin.comments = comment.number
    origin.save(update_fields=["comments"])
    report.comments += 1
    return None


def _add_link(
    write: Write, may: Rights, origins: dict[str, Origin], link: ImportedLink, report: ImportReport
) -> str | None:
    """Returns why the link cannot be made, if it cannot."""
    for end in (link.id, link.target):
        if end not in origins or not may.reads(origins[end].record.project_id):
            return f"{end} is not among the imported records"
    origin, fact = origins[link.id], [link.relation, link.target]
    if fact in origin.links:
        return None
    source, target = origin.record, origins[link.target].record
    if link.relation != "related" and "note" in (source.type, target.type):
        return "only tasks have parents and blockers"
    if link.relation == "parent" and source.links_out.filter(relation="parent").exclude(target=target).exists():
        return "it has another parent"
    try:
        may.require_write(source.project_id)
        lookup.require_live(source)
        lookup.require_live(target)
        report.links += links.add(write, may, source, link.relation, target)
    except (Refused, Forbidden) as error:
        return str(error)
    origin.links.append(fact)
    origin.save(update_fields=["links"])
    return None
