"""What an import brings in and what it leaves out. A real one and a preview both decide here, so they agree."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Generic, Protocol, TypeVar

from afterchat.domain import refs
from afterchat.errors import Forbidden, Refused
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.imports import comparing, standings, telling
from afterchat.ops.records import origins, placements
from afterchat.schemas.imports import (
    CHANGED,
    CommentOutline,
    Destination,
    ImportedLink,
    ImportedRecord,
    ImportReport,
    Placed,
    RecordOutline,
)
from afterchat.store.models import Origin, Record

R = TypeVar("R", bound=RecordOutline, contravariant=True)
C = TypeVar("C", bound=CommentOutline, contravariant=True)
# By a record's id in the source, when the entries that it had before this batch were written.
Times = dict[str, set[datetime]]
_OLDER = "the file has an older version. To use that version, import with --prefer source"


class Effects(Protocol[R, C]):
    def add_record(self, item: R) -> Origin: ...

    def store_records(self) -> None: ...

    def follow(self, origin: Origin, found: comparing.Comparison, item: ImportedRecord | None) -> None: ...

    def add_comment(self, origin: Origin, comment: C) -> None: ...

    def index_comments(self) -> None: ...

    def add_link(self, source: Record, link: ImportedLink, target: Record) -> bool: ...

    def remove_link(self, source: Record, link: ImportedLink, target: Record) -> bool: ...

    def has_another_parent(self, task: Record, parent: Record) -> bool: ...

    def changing(self, origin: Origin) -> AbstractContextManager[None]: ...


class Plan(Generic[R, C]):
    def __init__(
        self, may: Rights, effects: Effects[R, C], where: Destination, report: ImportReport, times: Times
    ) -> None:
        self.may, self.effects, self.where, self.report, self.times = may, effects, where, report, times
        self.known: dict[str, Origin] = {}

    def look_up(self, items: Sequence[Placed], links: Iterable[ImportedLink]) -> None:
        """Find what earlier imports brought in of these. It comes before `run`."""
        ends = {end for link in links for end in (link.id, link.target)}
        self.known = origins.find(self.report.project, self.where, ends | {item.id for item in items})
        commented = {one.id for one in items if isinstance(one, CommentOutline) and self._is_later(one)}
        origins.load_records(self.known[name] for name in (ends | commented) & self.known.keys())

    def _is_later(self, comment: CommentOutline) -> bool:
        return comment.id in self.known and comment.number > self.known[comment.id].comments

    def run(
        self,
        records: Iterable[R],
        comments: Iterable[C],
        missing: Iterable[Placed],
        unlinks: Iterable[ImportedLink],
        links: Iterable[ImportedLink],
    ) -> None:
        skipped = self.report.skipped
        for item in records:
            if why_not := self._record(item):
                skipped.append(item.remark(why_not))
        self.effects.store_records()
        for comment in comments:
            if why_not := self._comment(comment):
                skipped.append(comment.remark(f"its comment {comment.number} is left out: {why_not}"))
        self.effects.index_comments()
        for gone in missing:
            if why_not := self._missing(gone):
                skipped.append(gone.remark(why_not))
        # Before the new links, since a task that has moved in the source must first lose its parent.
        for link in unlinks:
            if why_not := self._unlink(link):
                skipped.append(link.remark(f"its link ({link.relation} {link.target}) is not removed: {why_not}"))
        for link in links:
            if why_not := self._link(link):
                skipped.append(link.remark(f"its link ({link.relation} {link.target}) is left out: {why_not}"))

    # Each of these returns why the item cannot be brought in, if it cannot.

    def _record(self, item: R) -> str | None:
        report = self.report
        if origin := self.known.get(item.id):
            return self._again(origin, item)
        self.known[item.id] = origin = self.effects.add_record(item)
        report.notes += item.type == "note"
        report.tasks += item.type != "note"
        report.archived += item.archived
        now = origin.record.ref
        if (ref := refs.parse(item.id)) and ref.project == report.project and ref.record != now:
            reason = f"it is now {now}. Its old id reads like one of this project's refs, and as a ref means another"
            report.adjusted.append(item.remark(reason))
        return None

    def _again(self, origin: Origin, item: RecordOutline) -> str | None:
        where, report = self.where, self.report
        # One that is not stored yet came earlier in this batch.
        is_stored = origin.pk is not None
        is_older = is_stored and comparing.is_older(origin, item, where)
        if is_older:
            report.older.append(item.id)
        if not (is_stored and comparing.may_differ(origin, item, where)):
            report.unchanged += 1
            return None
        obstacle = _OLDER if is_older else self._obstacle(origin.record, item.type)
        if obstacle and self._changes_nothing(origin, item):
            report.unchanged += 1
        elif obstacle:
            was = origin.record.ref if self.may.reads(origin.record.project_id) else "another record"
            return f"{CHANGED} as {was} and differs, but {obstacle}"
        elif isinstance(item, ImportedRecord):
            self._follow(origin, item, comparing.with_item(self.may, origin, item, where))
        elif comparing.has_news(origin, item, where):
            report.updated += 1
        else:
            report.unchanged += 1
        return None

    def _changes_nothing(self, origin: Origin, item: RecordOutline) -> bool:
        if origins.is_unchanged(origin, item):
            return not standings.has_changed(origin, item)
        if not (self.where.is_outdated and isinstance(item, ImportedRecord)):
            return False
        # An export with other columns has other versions, and may yet say the same.
        if self._obstacle(origin.record, item.type):
            return False
        found = comparing.with_item(self.may, origin, item, self.where)
        return not (found.taken or found.clashes)

    def _obstacle(self, record: Record, its_type: str) -> str | None:
        if not self.may.writes(record.project_id):
            return "you may not write to the project that it has moved to"
        if record.deleted_at:
            return "it is deleted here. To follow the source, restore it and import again"
        if record.type != its_type:
            return f"it is a {record.type} here, and cannot become a {its_type}"
        if record.type == "note" and placements.tier_of(record) == "pinned":
            return "it is pinned. Unpin it, and import again"
        self.may.require_write(record.project_id)
        return None

    def _follow(self, origin: Origin, item: Placed, found: comparing.Comparison) -> None:
        record, report = origin.record, self.report
        report.clashes += [item.remark(telling.clash(record, found, name)) for name in found.clashes]
        if found.settled:
            report.adjusted.append(item.remark(f"{record.ref} keeps its own {', '.join(found.settled)}"))
        if found.taken:
            report.updated += 1
            report.followed.append(item.remark(telling.changes(record, found)))
        elif not found.clashes:
            report.unchanged += 1
        self.effects.follow(origin, found, item if isinstance(item, ImportedRecord) else None)

    def _missing(self, item: Placed) -> str | None:
        origin = self.known.get(item.id)
        if not (origin and self.may.reads(origin.record.project_id) and origin.record.is_open):
            return None
        is_older = comparing.is_older(origin, None, self.where)
        if obstacle := "a later file had it" if is_older else self._obstacle(origin.record, "task"):
            return f"{origin.record.ref} is not dropped: {obstacle}"
        self._follow(origin, item, comparing.with_absence(self.may, origin, self.where))
        return None

    def _unlink(self, link: ImportedLink) -> str | None:
        origin, other = self.known.get(link.id), self.known.get(link.target)
        fact = [link.relation, link.target]
        if not (origin and other and fact in origin.links):
            return None
        if not (self.may.writes(origin.record.project_id) and self.may.writes(other.record.project_id)):
            return "you may not write to both of its ends"
        self.report.unlinked += self.effects.remove_link(origin.record, link, other.record)
        with self.effects.changing(origin):
            origin.links.remove(fact)
        return None

    def _comment(self, comment: C) -> str | None:
        origin = self.known.get(comment.id)
        if origin and self._has(origin, comment):
            return None
        is_live_task = origin and origin.record.type == "task" and not origin.record.deleted_at
        if not (origin and is_live_task and self.may.writes(origin.record.project_id)):
            return "it has no imported task that can be written to"
        self.effects.add_comment(origin, comment)
        with self.effects.changing(origin):
            origin.comments = max(origin.comments, comment.number)
        self.report.comments += 1
        return None

    def _has(self, origin: Origin, comment: C) -> bool:
        # Its number alone would not do: once the source has lost a comment, a new one takes an old one's number.
        if origin.pk is None or comment.number > origin.comments:
            return comment.number <= origin.comments
        if comment.id not in self.times:
            self.times[comment.id] = set(origin.record.entries.values_list("created_at", flat=True))
        return comment.created_at is None or comment.created_at in self.times[comment.id]

    def _link(self, link: ImportedLink) -> str | None:
        for end in (link.id, link.target):
            if end not in self.known or not self.may.reads(self.known[end].record.project_id):
                return f"{end} is not among the imported records"
        origin = self.known[link.id]
        fact = [link.relation, link.target]
        if fact in origin.links:
            return None
        source, target = origin.record, self.known[link.target].record
        if link.relation in ("parent", "blocked_by") and "note" in (source.type, target.type):
            return "only tasks have parents and blockers"
        if link.relation == "supersedes" and {source.type, target.type} != {"note"}:
            return "only notes supersede one another"
        if link.relation == "parent" and self.effects.has_another_parent(source, target):
            return "it has another parent"
        try:
            self.may.require_write(source.project_id)
            lookup.require_live(source)
            lookup.require_live(target)
            self.report.links += self.effects.add_link(source, link, target)
        except (Refused, Forbidden) as error:
            return str(error)
        with self.effects.changing(origin):
            origin.links.append(fact)
        return None
