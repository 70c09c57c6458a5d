from collections import deque
from dataclasses import dataclass
from functools import cached_property

from afterchat.domain.caller import Caller
from afterchat.ops.actors import projects
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.imports import adding, standings
from afterchat.ops.imports.plan import Plan, Times
from afterchat.ops.records import editing, links, origins
from afterchat.schemas.imports import ImportBatch, ImportedComment, ImportedLink, ImportedRecord, ImportReport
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

    @cached_property
    def new(self) -> adding.NewRecords:
        return adding.NewRecords(self.write, self.project, self.source)

    def add_record(self, item: ImportedRecord) -> Origin:
        return self.new.add(item)

    def store_records(self) -> None:
        self.new.flush()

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
        return links.parent_of(task) not in (None, parent.pk)

    def remember(self, origin: Origin) -> None:
        origin.save(update_fields=["comments", "links"])
