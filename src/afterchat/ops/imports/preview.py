"""A dry run. It plays the import on a copy in memory, since a transaction rolled back would hold up every writer."""

from collections import Counter, defaultdict
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from django.db.models import Max, Q

from afterchat.domain.caller import Caller
from afterchat.domain.refs import Ref
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.imports import standings
from afterchat.ops.imports.comparing import Comparison
from afterchat.ops.imports.plan import Plan
from afterchat.ops.records import links, origins
from afterchat.schemas.imports import (
    CommentOutline,
    ImportedLink,
    ImportedRecord,
    ImportReport,
    PreviewImport,
    RecordOutline,
)
from afterchat.store.models import Link, Origin, Project, Record


def preview_import(caller: Caller, args: PreviewImport) -> ImportReport:
    """The report that importing a whole source would give. Nothing is written."""
    may = rights(caller)
    is_new = False
    if args.project and not Project.objects.filter(key=args.project).exists():
        is_new = True
        project = Project(key=args.project)
        may = replace(
            may,
            readable=None if may.readable is None else may.readable | {project.key},
            writable=None if may.writable is None else may.writable | {project.key},
        )
    else:
        project = lookup.project_to_write(may, args.project)
    report = ImportReport(project=project.key, project_created=is_new, source=args.source, dry_run=True)
    all_links = [*args.unlinks, *args.links]
    records = [*args.whole_records, *args.records]
    plan = Plan(may, _DryRun(may, project, {link.relation for link in all_links}), args, report, {})
    plan.look_up([*records, *args.comments, *args.missing], all_links)
    plan.run(records, args.comments, args.missing, args.unlinks, args.links)
    return report


class _DryRun:
    def __init__(self, may: Rights, project: Project, relations: set[str]) -> None:
        self.may, self.project = may, project
        self.last_pk: int = Record.objects.aggregate(last=Max("pk"))["last"] or 0
        self.added: Counter[str] = Counter()
        self.refs: dict[int, str] = {}
        self.onward: defaultdict[str, defaultdict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        # A circle may lead through any project.
        needed = Q(relation__in=("parent", "blocked_by", "supersedes"))
        needed |= Q(relation="related", source__origin__project=project.key)
        known = Link.objects.filter(needed, relation__in=relations)
        for relation, source, target in known.values_list("relation", "source", "target"):
            self.onward[relation][source].add(target)

    def add_record(self, item: RecordOutline) -> Origin:
        self.added[item.type] += 1
        self.last_pk += 1
        number = getattr(self.project, f"last_{item.type}") + self.added[item.type]
        self.refs[self.last_pk] = ref = Ref(self.project.key, item.type, number).record
        record = Record(pk=self.last_pk, ref=ref, type=item.type, project=self.project)
        origin = Origin(record=record, version=origins.stamp(item))
        if item.standing:
            standings.remember(origin, standings.Applied(item.standing))
        return origin

    def store_records(self) -> None:
        pass

    def follow(self, origin: Origin, found: Comparison, item: ImportedRecord | None) -> None:
        pass

    def add_comment(self, origin: Origin, comment: CommentOutline) -> None:
        pass

    def index_comments(self) -> None:
        pass

    def add_link(self, source: Record, link: ImportedLink, target: Record) -> bool:
        links.refuse_itself(source, target)
        onward = self.onward[link.relation]
        if target.pk in onward[source.pk] or (link.relation == "related" and source.pk in onward[target.pk]):
            return False
        if link.relation != "related":
            self.may.require_write(target.project_id)
            links.refuse_circle_in(
                onward, source, link.relation, target, lambda pks: links.visible_refs(self.may, pks) | self.refs
            )
        onward[source.pk].add(target.pk)
        return True

    def remove_link(self, source: Record, link: ImportedLink, target: Record) -> bool:
        onward = self.onward[link.relation]
        ends = [(source.pk, target.pk)]
        if link.relation == "related":
            ends.append((target.pk, source.pk))
        found = [(one, other) for one, other in ends if other in onward[one]]
        for one, other in found:
            onward[one].remove(other)
        return bool(found)

    def has_another_parent(self, task: Record, parent: Record) -> bool:
        return bool(self.onward["parent"][task.pk] - {parent.pk})

    def changing(self, origin: Origin) -> AbstractContextManager[None]:
        return nullcontext()
