"""What an import brings in and what it leaves out. A real one and a preview both decide here, so they agree."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Generic, Protocol, TypeVar

from afterchat.domain import refs
from afterchat.errors import Forbidden, Refused
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.imports import standings
from afterchat.ops.records import origins, placements
from afterchat.schemas.imports import CHANGED, CommentOutline, Destination, ImportedLink, ImportReport, RecordOutline
from afterchat.store.models import Origin, Record

R = TypeVar("R", bound=RecordOutline, contravariant=True)
C = TypeVar("C", bound=CommentOutline, contravariant=True)
# By a record's id in the source, when the entries that it had before this batch were written.
Times = dict[str, set[datetime]]


class Effects(Protocol[R, C]):
    def add_record(self, item: R) -> Origin: ...

    def store_records(self) -> None: ...

    def change_standing(self, origin: Origin, item: R) -> None: ...

    def add_comment(self, origin: Origin, comment: C) -> None: ...

    def add_link(self, source: Record, link: ImportedLink, target: Record) -> bool: ...

    def has_another_parent(self, task: Record, parent: Record) -> bool: ...

    def remember(self, origin: Origin) -> None: ...


class Plan(Generic[R, C]):
    def __init__(self, may: Rights, effects: Effects[R, C], report: ImportReport, times: Times) -> None:
        self.may, self.effects, self.report, self.times = may, effects, report, times
        self.known: dict[str, Origin] = {}

    def look_up(
        self, where: Destination, records: Iterable[R], comments: Iterable[C], links: Sequence[ImportedLink]
    ) -> None:
        """Find what earlier imports brought in of these. It comes before `run`."""
        ids = {item.id for items in (records, comments, links) for item in items} | {link.target for link in links}
        self.known = origins.find(self.report.project, where, ids)
        ends = {end for link in links for end in (link.id, link.target)}
        origins.load_records(self.known[end] for end in ends & self.known.keys())

    def run(self, records: Iterable[R], comments: Iterable[C], links: Iterable[ImportedLink]) -> None:
        skipped = self.report.skipped
        for item in records:
            if why_not := self._record(item):
                skipped.append(item.remark(why_not))
        self.effects.store_records()
        for comment in comments:
            if why_not := self._comment(comment):
                skipped.append(comment.remark(f"its comment {comment.number} is left out: {why_not}"))
        for link in links:
            if why_not := self._link(link):
                skipped.append(link.remark(f"its link ({link.relation} {link.target}) is left out: {why_not}"))

    # Each of these returns why the item cannot be brought in, if it cannot.

    def _record(self, item: R) -> str | None:
        report = self.report
        if origin := self.known.get(item.id):
            if origin.pk and standings.has_changed(origin, item) and self.may.writes(origin.record.project_id):
                return self._standing(origin, item)
            if origins.is_unchanged(origin, item):
                report.unchanged += 1
                return None
            was = origin.record.ref if self.may.reads(origin.record.project_id) else "another record"
            return f"{CHANGED} as {was} and has changed in the source since; {was} is left as it is"
        self.known[item.id] = origin = self.effects.add_record(item)
        report.notes += item.type == "note"
        report.tasks += item.type != "note"
        report.archived += item.archived
        now = origin.record.ref
        if (ref := refs.parse(item.id)) and ref.project == report.project and ref.record != now:
            reason = f"it is now {now}. Its old id reads like one of this project's refs, and as a ref means another"
            report.adjusted.append(item.remark(reason))
        return None

    def _standing(self, origin: Origin, item: R) -> str | None:
        ref = origin.record.ref
        if placements.tier_of(origin.record) == "pinned":
            return f"{CHANGED} as {ref} and is now {item.standing}, but {ref} is pinned. Unpin it, and import again"
        reason = f"{ref} is now {item.standing}, as its source says"
        if standings.is_edited(origin):
            reason += ". It has been edited here, so its text is kept"
        if standings.applied(origin).standing == "replaced" and item.standing == "accepted":
            reason += ". Unlink it from the note that replaced it, or it stays replaced"
        self.effects.change_standing(origin, item)
        self.report.adjusted.append(item.remark(reason))
        self.report.updated += 1
        return None

    def _comment(self, comment: C) -> str | None:
        origin = self.known.get(comment.id)
        if origin and self._has(origin, comment):
            return None
        is_live_task = origin and origin.record.type == "task" and not origin.record.deleted_at
        if not (origin and is_live_task and self.may.writes(origin.record.project_id)):
            return "it has no imported task that can be written to"
        self.effects.add_comment(origin, comment)
        origin.comments = max(origin.comments, comment.number)
        self.effects.remember(origin)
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
        origin.links.append(fact)
        self.effects.remember(origin)
        return None
