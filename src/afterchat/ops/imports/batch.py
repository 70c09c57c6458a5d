from collections import deque
from dataclasses import dataclass

from afterchat.domain.caller import Caller
from afterchat.ops.actors import projects
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.imports import standings
from afterchat.ops.imports.plan import Plan, Times
from afterchat.ops.records import checkboxes, editing, links, origins, revisions, tasks, tiers
from afterchat.schemas.imports import ImportBatch, ImportedComment, ImportedLink, ImportedRecord, ImportReport
from afterchat.store.index import writer
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Origin, Project, Record


def import_batch(caller: Caller, args: ImportBatch) -> ImportReport:
    """Bring in one batch of another tool's records or links. What an earlier batch brought in is left alone."""
    report = ImportReport(project="", source=args.source)
    new_records, new_comments, new_links = deque(args.records), deque(args.comments), deque(args.links)
    times: Times = {}
    while True:
        with writing(caller) as write:
            may, project = _destination(write, args, report)
            plan = Plan(may, _Writes(write, may, project, args.source), report, times)
            # Afresh in each transaction, as the same import may be running twice.
            plan.look_up(args, new_records, new_comments, new_links)
            plan.run(write.share_of(new_records), write.share_of(new_comments), write.share_of(new_links))
        if not (new_records or new_comments or new_links):
            return report


def _destination(write: Write, args: ImportBatch, report: ImportReport) -> tuple[Rights, Project]:
    may = rights(write.caller)
    if args.project and not Project.objects.filter(key=args.project).exists():
        projects.create(write, may, args.project)
        report.project_created = True
        may = rights(write.caller)
    project = lookup.project_to_write(may, report.project or args.project)
    report.project = project.key
    return may, project


@dataclass
class _Writes:
    write: Write
    may: Rights
    project: Project
    source: str

    def add_record(self, item: ImportedRecord) -> Origin:
        write = self.write
        title = standings.title(item.title, item.standing)
        record = editing.new(write, self.project, item.type, title=title, tags=editing.with_tags(item.tags))
        record.created_at = item.created_at or item.updated_at or write.now
        record.updated_at = item.updated_at or item.closed_at or record.created_at
        if item.type == "note":
            record.kind = standings.kind(item)
            record.body = item.text
        else:
            record.context = item.text
            record.direction = item.direction
            record.priority = item.priority
            record.status = item.status
            record.reason = item.reason or (f"Dropped in {self.source}." if item.status == "dropped" else "")
            record.closed_at = item.closed_at
            record.assignee = item.assignee or ""
            record.waits_until = item.not_before
            tasks.set_criteria(record, item.acceptance)
        # Its text is not read for refs: whatever looks like one there belongs to the other tool.
        revisions.save(write, record, None, imported=True)
        writer.index_new(record, item.id)
        if item.archived:
            tiers.put_to_rest(record)
        # Another tool's closed work is history, whatever was left unticked in it.
        elif (record.type == "note" or record.is_open) and "[ ]" in record.written():
            checkboxes.count(record)
        origin = Origin(
            record=record,
            project=self.project,
            source=self.source,
            source_id=item.id,
            author=item.author,
            version=origins.stamp(item),
        )
        if item.standing:
            standings.remember(origin, standings.Applied(item.standing))
        origin.save()
        return origin

    def change_standing(self, origin: Origin, item: ImportedRecord) -> None:
        if not standings.is_edited(origin):
            origin.version = origins.stamp(item)
        standings.change(self.write, origin, item)
        origin.save(update_fields=["version", "links"])

    def add_comment(self, origin: Origin, comment: ImportedComment) -> None:
        at = comment.created_at or origin.record.updated_at
        editing.add_entry(self.write, origin.record, comment.text, at=at, author=comment.author, imported=True)

    def add_link(self, source: Record, link: ImportedLink, target: Record) -> bool:
        return links.add(self.write, self.may, source, link.relation, target)

    def has_another_parent(self, task: Record, parent: Record) -> bool:
        return task.links_out.filter(relation="parent").exclude(target=parent).exists()

    def remember(self, origin: Origin) -> None:
        origin.save(update_fields=["comments", "links"])
