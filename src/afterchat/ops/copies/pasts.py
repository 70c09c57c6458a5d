"""A record's past in one store, as a history of each field. It is read alike from an export and from this store.

An edit is known by what no restore, move or purge changes: a revision's time and number, or an event's hash.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any

from afterchat.domain import versions
from afterchat.domain.versions import Change, History, Stamp, Version
from afterchat.ops.copies.on_disk import Row
from afterchat.store import hashing, splices
from afterchat.store.models import Record
from afterchat.store.models.records import PROSE
from afterchat.store.splices import State

SOURCE = "afterchat"
# How the id begins of a deletion that the undo of an import has made.
UNDONE = "undo"
# What each kind of event edits. A revision has the rest.
FIELD_OF_KIND = {
    **dict.fromkeys(("deleted", "restored", "purged"), "deleted"),
    "moved": "project",
    "shelved": "tier",
    "paths_named": "paths",
    "review_required": "needs_review",
}
_WITHOUT_REVISIONS = {
    "task": ("deleted", "project", "needs_review"),
    "note": ("deleted", "project", "tier", "paths"),
    "file": ("deleted", "project"),
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def microseconds(time: datetime | str) -> int:
    moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    return (moment - _EPOCH) // timedelta(microseconds=1)


def as_first_imported(origin: Row) -> Row:
    """Give an origin's columns as they were before any later import changed them."""
    first: Row = origin["earlier"][0][1] if origin.get("earlier") else origin
    return first


def revised_fields(record_type: str) -> list[str]:
    """Name the fields that revisions hold. A status and its reason are one."""
    return [name for name in splices.FIELDS[record_type] if name != "reason"]


def all_fields(record_type: str) -> list[str]:
    return [*revised_fields(record_type), *_WITHOUT_REVISIONS[record_type]]


def digest_of(record_type: str, state: State) -> str:
    # Without the later fields that are not set, so that what came before tasks had them is still known.
    names = [name for name in splices.FIELDS[record_type] if state.get(name) or name not in splices.LATER_FIELDS]
    return hashing.digest("", {name: state.get(name) for name in names})


def in_our_words(record_type: str, state: State, reword: Callable[[str], str]) -> State:
    if record_type == "file":
        return state
    texts = {name: reword(state[name]) for name in ("title", *PROSE) if name in state}
    criteria = [one | {"text": reword(one["text"])} for one in state.get("acceptance", ())]
    return state | texts | ({"acceptance": criteria} if criteria else {})


def _value(name: str, state: State) -> Any:
    if name == "status":
        return state["status"], state["reason"]
    return [one["text"] for one in state[name]] if name == "acceptance" else state[name]


@dataclass
class Past:
    # The record as it is now. Another store's has its texts in our words already.
    record: Record
    revisions: list[Row] = field(default_factory=list)
    # By field or link.
    events: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    steps: list[Row] = field(default_factory=list)
    origin: Row = field(default_factory=dict)
    placement: Row = field(default_factory=dict)
    # The times of its entries, by which they are known.
    entries: set[int] = field(default_factory=set)
    # The links that it has, by their keys.
    links: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    read_changes: Callable[[], Iterable[State]] = tuple
    reword: Callable[[str], str] = str
    # What was found out about a copy from an early release: for a field, further edits that a revision has.
    inferred: dict[str, tuple[int, frozenset[str]]] = field(default_factory=dict)
    # For a field that was imported from several states of its source: how many of its first changes this stands for.
    imported: dict[str, tuple[int, Change]] = field(default_factory=dict)

    def history(self, name: str) -> History:
        changes = self._changes(name)
        if name in self.imported:
            count, change = self.imported[name]
            changes[:count] = [change]
        if name in self.inferred:
            revision, edits = self.inferred[name]
            place = sum(one.revision <= revision for one in changes)
            stamp = changes[place - 1].stamp if place else versions.FIRST
            # A copy's first revision is no version before the edits that it came with.
            changes[0 if self.copy_mark else place : place] = [Change(edits, stamp, revision)]
        value_at = partial(self._value_at, name) if name in splices.FIELDS[self.record.type] else None
        return History(changes, self.value(name), value_at)

    def value(self, name: str) -> Any:
        record = self.record
        if name in splices.FIELDS[record.type]:
            return _value(name, splices.state_of(record))
        others = {
            "deleted": bool(record.deleted_at),
            "project": record.project_id,
            "needs_review": bool(record.needs_review),
            "tier": self.placement.get("tier") or "desk",
            "paths": self.placement.get("paths") or [],
        }
        return others[name] if name in others else sorted(self.links.get(name, ()))

    def link_keys(self) -> set[str]:
        learned = {name for step in self.steps for name in step["learned"]}
        return {*self.links, *self.events, *learned} - {*all_fields(self.record.type), *FIELD_OF_KIND.values()}

    def work(self) -> set[str]:
        """Give the ids of all that someone has written in it: edits of its fields, and entries."""
        edits = {one for name in revised_fields(self.record.type) for one in self.history(name).version.edits}
        return {one for one in edits if not one.startswith(versions.DERIVED)} | {f"{time:x}" for time in self.entries}

    def news_in(self, wanted: dict[str, Version]) -> dict[str, Any]:
        """Give what a step must note, so that these become the record's versions."""
        news = {}
        for name, version in wanted.items():
            noted = History(self._changes(name), None).version
            if (version.edits, version.stamp) != (noted.edits, noted.stamp):
                news[name] = [sorted(version.edits - noted.edits), list(version.stamp)]
        return news

    @cached_property
    def copy_mark(self) -> str:
        """Give an edit's id for the first revision, if a release that kept no steps has merged the record."""
        is_a_copy = self.origin.get("source", "").startswith(SOURCE) and self.origin.get("version")
        if not is_a_copy or self._first_step:
            return ""
        return f"{versions.DERIVED}copy{self.origin['version'][:16]}"

    @property
    def is_a_copy(self) -> bool:
        return bool(self._first_step or self.copy_mark)

    @property
    def first_written(self) -> int:
        return microseconds(self.revisions[0]["created_at"]) if self.revisions else 0

    @cached_property
    def _first_step(self) -> Row | None:
        return next((step for step in self.steps if not step["after_revision"]), None)

    @cached_property
    def _merged_revisions(self) -> set[int]:
        return {n for step in self.steps for n in range(step["after_revision"] + 1, step["last_revision"] + 1)}

    @cached_property
    def _merged_events(self) -> set[int]:
        return {n for step in self.steps for n in range(step["after_event"] + 1, step["last_event"] + 1)}

    def _changes(self, name: str) -> list[Change]:
        is_revised = name in splices.FIELDS[self.record.type]
        found: list[tuple[int, Stamp | Row]] = [*(self._revised(name) if is_revised else self._logged(name))]
        for step in self.steps:
            if name in step["learned"]:
                found.append((step["last_revision" if is_revised else "last_event"], step))
        changes = [Change(frozenset(), versions.FIRST, 1)]
        if self._first_step and name in self._first_step["learned"]:
            changes = []
        if self.copy_mark and is_revised:
            changes = [Change(frozenset([self.copy_mark]), versions.FIRST, 1)]
        for number, one in sorted(found, key=lambda pair: pair[0]):
            if isinstance(one, dict):
                edits, (time, mark) = one["learned"][name]
                changes.append(Change(frozenset(edits), (int(time), str(mark)), number))
            else:
                # An edit comes after what it replaced, whatever the clocks say.
                time = max(one[0], changes[-1].stamp[0] + 1 if changes else 0)
                changes.append(Change(frozenset([one[1]]), (time, one[1]), number))
        return changes

    def _revised(self, name: str) -> Iterator[tuple[int, Stamp]]:
        names = {"status", "reason"} if name == "status" else {name}
        for row in self.revisions:
            if names.intersection(row["fields"]) and row["number"] not in self._merged_revisions:
                time = microseconds(row["created_at"])
                yield row["number"], (time, f"{time:x}.{row['number']}")

    def _logged(self, name: str) -> Iterator[tuple[int, Stamp]]:
        for row in self.events.get(name, ()):
            time = microseconds(row["time"])
            came_with_the_copy = self.copy_mark and time == self.first_written
            if row["number"] not in self._merged_events and not came_with_the_copy:
                is_an_undo = row["kind"] == "deleted" and "imported" in row["facts"]
                yield row["number"], (time, (UNDONE if is_an_undo else "") + row["hash"][:16])

    @cached_property
    def _stored_changes(self) -> list[State]:
        return list(self.read_changes())

    def states(self) -> Iterator[State]:
        return splices.replayed(self.record, self._stored_changes)

    def _value_at(self, name: str, revision: int) -> Any:
        for number, state in enumerate(self.states(), 1):
            if number == revision:
                return _value(name, in_our_words(self.record.type, state, self.reword))
        raise ValueError(f"{self.record.ref} lacks its revision {revision}")


def infer_base(copy: Past, original: Past) -> None:
    """Find which revision of the original an early release has copied. All that it kept was a digest of the fields."""
    if not copy.copy_mark or original.record.purged_at or not original.revisions:
        return
    if copy.copy_mark in original.history("title").version.edits:
        return
    times = [microseconds(row["created_at"]) for row in original.revisions]
    digests = (digest_of(copy.record.type, state) for state in original.states())
    same = [number for number, digest in enumerate(digests, 1) if digest == copy.origin["version"]]
    in_time = [number for number in same if times[number - 1] <= copy.first_written]
    copied = max(in_time, default=min(same, default=0))
    # With no such revision, an original that has not changed since the copy was made is an older one.
    is_older = not copied and not original.copy_mark and times[-1] <= copy.first_written
    if not (copied or is_older):
        return
    for name in revised_fields(copy.record.type):
        changes = [one for one in original.history(name).changes if is_older or one.revision <= copied]
        copy.inferred[name] = (1, History(changes, None).version.edits | {copy.copy_mark})
        if copied and not original.copy_mark:
            original.inferred[name] = (copied, frozenset([copy.copy_mark]))
