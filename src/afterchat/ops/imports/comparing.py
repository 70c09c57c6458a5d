"""What importing a record again would change in it. Nothing here writes, so a dry run decides the same."""

from copy import copy
from dataclasses import dataclass, field

from django.utils import timezone

from afterchat.domain import field_merging, limits, long_texts
from afterchat.domain.vocabulary import CLOSED_STATUSES
from afterchat.errors import Forbidden
from afterchat.ops.core.access import Rights
from afterchat.ops.imports import source_fields, standings
from afterchat.ops.imports.bases import Base
from afterchat.ops.records import claims, merged_values, origins, task_guard, tasks
from afterchat.schemas.imports import Destination, ImportedRecord, RecordOutline
from afterchat.store import splices
from afterchat.store.models import Origin, Record
from afterchat.store.splices import State

_WORDS = ("title", "acceptance", *long_texts.NAMES)
_MOST = {"tags": limits.TAGS, "acceptance": limits.CRITERIA}


@dataclass
class Comparison:
    base: Base
    ours: State
    # Only the fields that the source speaks of.
    theirs: State
    merged: State = field(default_factory=dict)
    # For each field that stays ours although the source has changed it: why, unless both have simply changed it.
    clashes: dict[str, str] = field(default_factory=dict)
    # The fields in which the caller has chosen ours.
    settled: list[str] = field(default_factory=list)
    # The source's new texts that no revision has, and that the record will not have word for word.
    unseen: State = field(default_factory=dict)
    overrides_a_check: bool = False
    # Whether it goes to the backlog, because the source has finished it and the caller may not.
    is_set_aside: bool = False

    @property
    def taken(self) -> list[str]:
        return [name for name, value in self.merged.items() if value != self.ours[name]]

    def hold(self, name: str, why: str = "") -> None:
        self.clashes[name] = why
        self.merged[name] = self.ours[name]
        if name == "status":
            self.merged["reason"] = self.ours["reason"]


def is_older(origin: Origin, item: RecordOutline | None, where: Destination) -> bool:
    """Whether a later state of the record has been imported. Its own date decides, and else that of the file."""
    if where.prefer == "source":
        return False
    if where.is_outdated and not (item and origins.is_unchanged(origin, item)):
        return True
    last_update, last_saved = origin.updated_at, origin.saved_at
    if not last_saved:
        record = origin.record
        last_saved = record.revisions.values_list("created_at", flat=True).get(number=1)
        # An origin may have no dates. The record then has the source's, until somebody changes it here.
        given = [time for time in (record.updated_at, record.created_at) if time < last_saved]
        last_update = last_update or max(given, default=None)
    if item and item.updated_at and last_update and item.updated_at != last_update:
        return item.updated_at < last_update
    # What an earlier version imported, or what is now read in another way, may mean more though it is the same file.
    if item and (where.is_read_anew or not origin.saved_at) and origins.is_unchanged(origin, item):
        return False
    return bool(where.saved_at and where.saved_at < last_saved)


def may_differ(origin: Origin, item: RecordOutline, where: Destination) -> bool:
    if not origin.version and origin.record.purged_at:
        return False
    # A version does not cover every field: that of a GitHub issue leaves out who is assigned.
    is_touched = item.type == "task" and item.updated_at and origin.updated_at and item.updated_at > origin.updated_at
    return bool(is_touched) or has_news(origin, item, where)


def has_news(origin: Origin, item: RecordOutline, where: Destination) -> bool:
    if origin.clashes or where.is_read_anew or where.prefer == "source":
        return True
    return not origins.is_unchanged(origin, item) or standings.has_changed(origin, item)


def with_item(may: Rights, origin: Origin, item: ImportedRecord, where: Destination) -> Comparison:
    record = origin.record
    read = Record(type=item.type)
    source_fields.fill(read, item, origin.source)
    theirs = origins.plain_state(splices.state_of(read))
    unsaid = {"scope", *where.lacks}
    if "text" in unsaid:
        unsaid |= {"context", "body"}
    if "status" in unsaid:
        unsaid.add("reason")
    if not has_news(origin, item, where):
        # Its words are the same in the source, however this reader spells them.
        unsaid.update(_WORDS)
    if "reason" in unsaid and record.status in CLOSED_STATUSES and read.status in CLOSED_STATUSES:
        unsaid.add("status")
    elif "status" not in unsaid:
        unsaid.discard("reason")
    # Readers leave out a start date that has passed.
    if record.waits_until and not read.waits_until and record.waits_until <= timezone.now():
        unsaid.add("not_before")
    theirs = {name: value for name, value in theirs.items() if name not in unsaid}
    return _compared(may, origin, theirs, where, item)


def with_absence(may: Rights, origin: Origin, where: Destination) -> Comparison:
    is_listed = origin.source.startswith(("todo", "spec-kit"))
    file = origin.source_id.rpartition(":")[0] if is_listed else ""
    reason = f"It is no longer in {file or origin.source}."
    return _compared(may, origin, {"status": "dropped", "reason": reason}, where, None)


def _compared(may: Rights, origin: Origin, theirs: State, where: Destination, item: RecordOutline | None) -> Comparison:
    record = origin.record
    found = Comparison(Base(origin), origins.plain_state(splices.state_of(record)), theirs)
    ours = dict(found.ours)
    base = found.base.values(ours, theirs)
    if item:
        base |= _merged_since(origin, item, where, found, base)
    if item and standings.has_changed(origin, item):
        standings.carry_over(origin, item, base, ours, theirs)
    if "tags" in theirs:
        unsaid = tuple(f"{name}:" for name in ("milestone", "type") if name in where.lacks)
        theirs["tags"] = sorted({*theirs["tags"], *(tag for tag in base["tags"] if tag.startswith(unsaid))})
    if _is_closed_after_a_lapse(record, base, theirs):
        ours |= {name: base[name] for name in ("status", "reason")}
    outcome = field_merging.merge(base, ours, theirs)
    found.merged = outcome.merged
    for name in (name for name in theirs if name in outcome.clashes or _is_too_long(name, outcome.merged[name])):
        if name == "reason":
            # Both sides agree on the status, and each has its own words for why.
            found.merged[name] = ours[name]
        elif where.prefer == "source":
            found.merged[name] = theirs[name]
            if name == "status":
                found.merged["reason"] = theirs["reason"]
        else:
            found.hold(name)
    if record.type == "task":
        _respect_the_work(may, found, origin, where)
    if where.prefer == "here":
        found.settled, found.clashes = list(found.clashes), {}
    for name in (name for name in long_texts.NAMES if name in theirs):
        is_new = theirs[name] != base.get(name) and (name, origins.digest(theirs[name])) not in found.base.revisions
        if is_new and found.merged[name] != theirs[name]:
            found.unseen[name] = theirs[name]
    return found


def _merged_since(origin: Origin, item: RecordOutline, where: Destination, found: Comparison, base: State) -> State:
    """Give our values that a merge has brought from an earlier state of the source than this one."""
    now = item.updated_at or where.saved_at or timezone.now()
    values = {}
    for name, digest, time in merged_values.among(origin.links):
        is_untouched = name in found.theirs and origins.digest(found.ours[name]) == digest
        # A file's time says little: an older file may have been saved later.
        has_moved_on = item.updated_at or found.theirs.get(name) != base.get(name)
        if is_untouched and has_moved_on and time < now:
            values[name] = found.ours[name]
    return values


def _is_closed_after_a_lapse(record: Record, base: State, theirs: State) -> bool:
    """Whether the source closes a task whose claim has lapsed. Such a task is ready, so it must not stay open."""
    is_closed_now = theirs.get("status") in CLOSED_STATUSES and base["status"] not in CLOSED_STATUSES
    if not (is_closed_now and record.status == "doing"):
        return False
    run = claims.last_run(record)
    return bool(run and not claims.is_live(run))


def _claimant(task: Record) -> str | None:
    run = claims.last_run(task)
    return run.actor_id if run and claims.is_live(run) else None


def _is_too_long(name: str, value: str | list[str]) -> bool:
    if isinstance(value, str):
        return len(value.encode()) > limits.TEXT_BYTES
    return name in _MOST and len(value) > _MOST[name]


def _respect_the_work(may: Rights, found: Comparison, origin: Origin, where: Destination) -> None:
    """Hold back what would end somebody's claim, or get round the project's checks."""
    task = origin.record
    claimant = _claimant(task) if "status" in found.taken else None
    if claimant and where.prefer != "source":
        found.hold("status", f"{claimant} has claimed it")
    before = splices.state_of(task)
    trial = copy(task)
    for name in (name for name in ("status", "acceptance") if name in found.taken):
        if name == "status":
            trial.status = found.merged[name]
        else:
            tasks.set_criteria(trial, found.merged[name])
        try:
            found.overrides_a_check |= task_guard.require_no_shortcut(may, trial, before, "The source says so.")
        except Forbidden:
            trial.status = task.status
            found.hold(name, f"only an admin of {task.project_id} may take that past its checks, at a terminal")
            could_be_started = task.status in ("todo", "doing") and not claimant
            if name == "status" and could_be_started and where.prefer != "here":
                _set_aside(found, origin)
    if "status" in found.taken and found.merged["status"] == "done" and not found.merged["reason"]:
        found.merged["reason"] = f"Closed in {origin.source}."


def _set_aside(found: Comparison, origin: Origin) -> None:
    """Take a task out of the ready queue, so that no agent does again what is finished in the source."""
    verb = "Closed" if found.theirs["status"] == "done" else "In review"
    found.merged["status"] = "backlog"
    found.merged["reason"] = f"{verb} in {origin.source}. It has not passed this project's checks."
    found.is_set_aside = True
