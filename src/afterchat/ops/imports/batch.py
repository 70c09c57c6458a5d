from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db.models import Q

from afterchat.domain.caller import Caller
from afterchat.ops.actors import projects
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.imports import adding, following, standings
from afterchat.ops.imports.comparing import Comparison
from afterchat.ops.imports.plan import Plan, Times
from afterchat.ops.records import import_steps, links, origins
from afterchat.schemas.imports import (
    Destination,
    ImportBatch,
    ImportedComment,
    ImportedLink,
    ImportedRecord,
    ImportReport,
    new_import_id,
)
from afterchat.store import saving
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Link, Origin, Project, Record


def import_batch(caller: Caller, args: ImportBatch) -> ImportReport:
    """Import one batch of another tool's records or links. Batches with the same `import_id` are undone as one.

    Records that were imported before follow what the source changed. If the call fails, send it again.
    """
    report = ImportReport(project="", source=args.source)
    import_id = args.import_id or new_import_id()
    records, comments, missing = deque(args.records), deque(args.comments), deque(args.missing)
    unlinks, new_links = deque(args.unlinks), deque(args.links)
    times: Times = {}
    while True:
        with writing(caller) as write:
            last_before = write.head.number
            may, project = _destination(write, args, report)
            plan = Plan(may, _Writes(write, may, project, args, import_id), args, report, times)
            # Afresh in each transaction, as the same import may be running twice.
            plan.look_up([*records, *comments, *missing], [*unlinks, *new_links])
            share = write.share_of
            plan.run(share(records), share(comments), share(missing), share(unlinks), share(new_links))
            report.import_number = import_steps.log(write, import_id, args.source, after=last_before)
        if not (records or comments or missing or unlinks or new_links):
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
    where: Destination
    import_id: str

    @property
    def saved_at(self) -> datetime:
        # A file from the future would make every later one seem old.
        return min(self.where.saved_at or self.write.now, self.write.now)

    @cached_property
    def new(self) -> adding.NewRecords:
        return adding.NewRecords(self.write, self.project, self.where.source, self.saved_at)

    @cached_property
    def new_comments(self) -> adding.NewComments:
        return adding.NewComments(self.write)

    def add_record(self, item: ImportedRecord) -> Origin:
        return self.new.add(item)

    def store_records(self) -> None:
        self.new.flush()

    def follow(self, origin: Origin, found: Comparison, item: ImportedRecord | None) -> None:
        with self.changing(origin):
            following.apply(self.write, self.may, origin, found, item)
            # A file that is gone has no time. It may come back with the time that it had.
            if item or self.where.saved_at:
                origin.saved_at = self.saved_at
            if not item:
                # Any version differs from this, so the task is followed again if it comes back.
                origin.version = ".".join([origins.MISSING, *origin.version.split(".")[1:]])
                return
            origin.version = origins.stamp(item)
            origin.updated_at = item.updated_at or origin.updated_at
            if item.standing:
                standings.remember(origin, standings.Applied(item.standing))

    def add_comment(self, origin: Origin, comment: ImportedComment) -> None:
        self.new_comments.add(origin.record, comment)

    def index_comments(self) -> None:
        self.new_comments.flush()

    def add_link(self, source: Record, link: ImportedLink, target: Record) -> bool:
        return links.add(self.write, self.may, source, link.relation, target, imported=True)

    def remove_link(self, source: Record, link: ImportedLink, target: Record) -> bool:
        ends = Q(source=source, target=target) | Q(source=target, target=source, relation="related")
        found = Link.objects.filter(ends, relation=link.relation)
        return bool(links.remove(self.write, self.may, found, imported=True))

    def has_another_parent(self, task: Record, parent: Record) -> bool:
        return links.parent_of(task) not in (None, parent.pk)

    @contextmanager
    def changing(self, origin: Origin) -> Iterator[None]:
        origins.keep_for_undo(origin, self.import_id)
        links_before = list(origin.links)
        yield
        if origin.saved_at and origin.links != links_before:
            origin.saved_at = max(origin.saved_at, self.saved_at)
        saving.update(origin)
