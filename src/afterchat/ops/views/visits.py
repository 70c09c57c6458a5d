"""What others have changed since an actor's last briefing."""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.db import DatabaseError
from django.db.models import Q, QuerySet
from django.utils import timezone

from afterchat.domain.events import LANDINGS
from afterchat.domain.refs import GLOBAL
from afterchat.ops.core import event_queries, sound_events
from afterchat.ops.core.access import Keys, Rights
from afterchat.store import engine
from afterchat.store.models import Actor, Event, Record, Visit
from afterchat.store.prepared import Prepared

MOST_EVENTS = 1000
_AT_FIRST = timedelta(days=7)
_TIER_CHANGES: dict[str | None, str] = {
    "pinned": "pinned",
    "desk": "unpinned or put on the desk",
    "archive": "archived",
}
_NO_NEWS: tuple[str, ...] = ("task_reordered", "purged", "finish_refused", "instructions", "kept", "unkept")
_NO_NEWS += ("harness_started", "harness_step", "harness_stopped", "harness_taken", "scope_widened")
_NO_NEWS += ("task_dispatched", "stop_requested")
_LOGGED = ("decision", "question_opened", "question_resolved")
_PART_OF_MAKING = ("linked", "shelved", "paths_named", "review_required")
# For the kinds whose last word does not say what happened.
_DEEDS = {
    "handover": "handed over",
    "review": "reviewed",
    "land_refused": "sent back from landing",
    "check_overridden": "closed",
    "checkpoint": "checkpoint logged",
    "paths_named": "code paths set",
    "moved": "moved from another project",
    "undone": "an agent's changes undone",
    "verdict_overruled": "review verdict overruled",
}
_LINKS = {
    "related": "link",
    "mention": "mention",
    "blocked_by": "blocker",
    "parent": "parent task",
    "cites": "citation",
    "supersedes": "link to a note that it replaces",
}


class Stretch(NamedTuple):
    """The events after one number and up to another, but for those that are dated before a time."""

    after: int
    through: int
    since: datetime = datetime(1, 1, 2, tzinfo=UTC)

    @classmethod
    def from_time(cls, since: datetime, through: int) -> "Stretch":
        after = event_queries.last_before(since)
        return cls(through if after is None else after, through, since)

    def of(self, events: QuerySet[Event]) -> QuerySet[Event]:
        return events.filter(number__gt=self.after, number__lte=self.through).exclude(time__lt=self.since)


class Change(NamedTuple):
    """What was last done to a record. The words and the time are of one event."""

    words: str
    time: datetime


class _Told(NamedTuple):
    number: int
    ref: str
    target: str
    kind: str
    actor: str


def _news(
    project: str, actor: str, *values: Any, readable: Keys, is_of_all: bool, by_name: bool
) -> QuerySet[Event, Any]:
    stretch = Stretch(*values)
    ours = Q() if is_of_all else Q(project=project)
    # A landing is recorded by whoever first sees it, and is news to that one too.
    is_landing = Q(kind__in=LANDINGS)
    is_news = ~Q(actor=actor) | is_landing
    if by_name:
        within = Event.objects.filter(ours, number__gt=stretch.after, number__lte=stretch.through).values("number")
        others = within.filter(actor__in=Actor.objects.exclude(name=actor).values("name"))
        is_news = Q(number__in=others.union(within.filter(is_landing), all=True))
    events = stretch.of(event_queries.of_projects(readable)).filter(ours, is_news)
    events = events.exclude(is_landing & Q(facts__has_key="imported"))
    return events.order_by("-number").values_list(*_Told._fields)[:MOST_EVENTS]


def _not_output(**which: Any) -> QuerySet[Record]:
    return Record.objects.filter(purged_at=None, **which).exclude(file__source="command")


_visit = Prepared(lambda actor, project: Visit.objects.filter(actor=actor, project=project))
_many_own = Prepared(
    lambda actor, after: Event.objects.filter(actor=actor, number__gt=after).values_list("number")[
        MOST_EVENTS : MOST_EVENTS + 1
    ]
)
_newest_news = Prepared(_news)
_records = Prepared(lambda refs: _not_output(ref__in=refs).values_list("ref", "pk", "project"))
_moved_records = Prepared(
    lambda refs: _not_output(former_refs__ref__in=refs).values_list("former_refs__ref", "pk", "project")
)


def last(actor: str, project: str | None) -> Visit | None:
    return _visit.first(actor, project or "")


def note(actor: str, project: str | None, event: int) -> None:
    """Record a visit. If the store is busy or cannot be written, the next briefing tells the same news again."""
    visit = Visit(actor=actor, project=project or "", event=event, time=timezone.now())
    with suppress(DatabaseError), engine.unless_busy(patience_s=0.02):
        unique, changed = ["actor", "project"], ["event", "time"]
        Visit.objects.bulk_create([visit], update_conflicts=True, unique_fields=unique, update_fields=changed)
    # In the warm process, this runs after the call.
    engine.give_back()


def since(visit: Visit | None, head: int) -> Stretch:
    return Stretch(visit.event, head) if visit else Stretch.from_time(timezone.now() - _AT_FIRST, head)


def changes(may: Rights, project: str | None, stretch: Stretch) -> tuple[dict[int, int], bool]:
    """Give the changed records, the latest first, each with the event to tell of; and whether there may be more."""
    events = _newest(may, project, stretch)
    told: dict[str, _Told] = {}
    for event in events:
        if event.kind in _LOGGED:
            told.setdefault(event.target, event)
        elif "-" in event.ref and event.kind not in _NO_NEWS:
            later = told.setdefault(event.ref, event)
            # What was written in the call that made it is no news besides that.
            if later.kind in _PART_OF_MAKING and event.kind.endswith("created") and later.actor == event.actor:
                told[event.ref] = event
    record_of = {ref: pk for ref, pk, key in _records(list(told)) if may.reads(key)}
    moved = _moved_records(told.keys() - record_of.keys())
    record_of.update((ref, pk) for ref, pk, key in moved if may.reads(key))
    found: dict[int, int] = {}
    for ref, event in told.items():
        if ref in record_of:
            found.setdefault(record_of[ref], event.number)
    return found, len(events) >= MOST_EVENTS


def _newest(may: Rights, project: str | None, stretch: Stretch) -> list[_Told]:
    if stretch.after >= stretch.through:
        return []
    actor = may.caller.actor
    # Then the others' events are looked up by their names, so that all those are not read in vain.
    has_written_much = bool(_many_own(actor, stretch.after))
    variant = {"readable": may.readable, "is_of_all": not project, "by_name": has_written_much}
    rows = []
    # One at a time, since an index gives only one project's events in order.
    for key in {project, GLOBAL} if project else [""]:
        rows += _newest_news(key, actor, *stretch, **variant)
    return list(map(_Told._make, sorted(rows, reverse=True)))


def described(events: Collection[int]) -> dict[int, Change]:
    """Say who did what in each of these events, but for the damaged ones."""
    return {number: Change(_words(event), event.time) for number, event in sound_events.by_number(events).items()}


def unknown(updated_at: datetime) -> Change:
    """Stand in for a change whose event is damaged."""
    return Change("changed in an event that is damaged", updated_at)


def _words(event: Event) -> str:
    if event.kind in _LOGGED:
        return f"logged by {event.actor}"
    if event.kind in LANDINGS:
        return (
            "merged" if event.kind == "task_merged" else "reverted" if "reverted" in event.facts else "no longer merged"
        )
    deed = _DEEDS.get(event.kind) or _TIER_CHANGES.get(event.facts.get("tier")) or event.kind.split("_")[-1]
    if event.kind == "task_updated" and (status := event.facts.get("status")):
        deed = {"done": "closed", "dropped": "dropped"}.get(status, f"moved to {status}")
    elif event.kind in ("linked", "unlinked"):
        # The other record is not named, since the reader may have no right to it.
        link = _LINKS.get(event.facts.get("relation"), "link")
        deed = f"{link} added" if event.kind == "linked" else f"{link} removed"
    elif event.kind == "review_required":
        deed = "review required" if event.facts.get("required") else "need for a review lifted"
    elif event.facts.get("outcome") == "failed":
        deed = "given up"
    return f"{deed} by {event.actor}"
