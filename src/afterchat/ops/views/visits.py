"""What others have changed since an actor's last briefing."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import DatabaseError
from django.db.models import Q, QuerySet
from django.utils import timezone

from afterchat.domain.events import LANDINGS
from afterchat.domain.refs import GLOBAL
from afterchat.ops.core import event_queries
from afterchat.ops.core.access import Rights
from afterchat.store import engine
from afterchat.store.models import Event, FormerRef, Record, Visit

MOST_EVENTS = 1000
_AT_FIRST = timedelta(days=7)
_TIER_CHANGES: dict[str | None, str] = {
    "pinned": "pinned",
    "desk": "unpinned or put on the desk",
    "archive": "archived",
}
_NO_NEWS: tuple[str, ...] = ("task_reordered", "purged", "finish_refused", "instructions")
_NO_NEWS += ("harness_started", "harness_step", "harness_stopped", "harness_taken", "scope_widened")
_PART_OF_MAKING = ("linked", "shelved", "paths_named", "review_required")
_DEEDS = {"handover": "handed over", "review": "reviewed", "check_overridden": "closed"}


class Change(NamedTuple):
    """What was last done to a record. The words and the time are of one event."""

    words: str
    time: datetime
    actor: str
    kind: str = ""


def last(actor: str, project: str | None) -> Visit | None:
    return Visit.objects.filter(actor=actor, project=project or "").first()


def note(actor: str, project: str | None, event: int) -> None:
    """Record a visit. If the store is busy or cannot be written, the next briefing tells the same news again."""
    visit = Visit(actor=actor, project=project or "", event=event, time=timezone.now())
    with suppress(DatabaseError), engine.unless_busy(patience_s=0.02):
        unique, changed = ["actor", "project"], ["event", "time"]
        Visit.objects.bulk_create([visit], update_conflicts=True, unique_fields=unique, update_fields=changed)


def changes(may: Rights, project: str | None, visit: Visit | None) -> tuple[dict[int, Change], bool]:
    events = event_queries.visible(may)
    if visit:
        return changes_among(may, project, events.filter(number__gt=visit.event))
    return changes_among(may, project, event_queries.from_time(events, timezone.now() - _AT_FIRST))


def changes_among(may: Rights, project: str | None, events: QuerySet[Event]) -> tuple[dict[int, Change], bool]:
    """Give the changed records, the latest first, each with who last did what; and whether there may be more."""
    # A landing is recorded by whoever first sees it, and is news to that one too.
    is_landing = Q(kind__in=LANDINGS)
    events = events.filter(~Q(actor=may.caller.actor) | is_landing).exclude(is_landing & Q(facts__has_key="imported"))
    rows: list[Any] = []
    # One at a time, since an index gives only one project's events in order.
    for of_one in [events.filter(project=key) for key in {project, GLOBAL}] if project else [events]:
        newest = of_one.order_by("-number")[:MOST_EVENTS]
        rows += newest.values_list("number", "ref", "target", "kind", "actor", "time", "facts", named=True)
    told: dict[str, Change] = {}
    for event in sorted(rows, reverse=True):
        if event.kind in ("decision", "question_opened", "question_resolved"):
            told.setdefault(event.target, Change(f"logged by {event.actor}", event.time, event.actor))
        elif "-" in event.ref and event.kind not in _NO_NEWS:
            later = told.setdefault(event.ref, Change(_words(event), event.time, event.actor, event.kind))
            # What was written in the call that made it is no news besides that.
            if event.kind.endswith("created") and later.actor == event.actor and later.kind in _PART_OF_MAKING:
                told[event.ref] = Change(_words(event), event.time, event.actor)
    seen = Record.objects.filter(may.visible(), purged_at=None).exclude(file__source="command")
    record_of = dict(seen.filter(ref__in=told).values_list("ref", "pk"))
    moved = FormerRef.objects.filter(ref__in=told.keys() - record_of.keys(), record__in=seen)
    record_of.update(moved.values_list("ref", "record"))
    found: dict[int, Change] = {}
    for ref in (ref for ref in told if ref in record_of):
        found.setdefault(record_of[ref], told[ref])
    return found, len(rows) >= MOST_EVENTS


def _words(event: Any) -> str:
    if event.kind in LANDINGS:
        return (
            "merged" if event.kind == "task_merged" else "reverted" if "reverted" in event.facts else "no longer merged"
        )
    deed = _DEEDS.get(event.kind) or _TIER_CHANGES.get(event.facts.get("tier")) or event.kind.split("_")[-1]
    if event.kind == "task_updated" and (status := event.facts.get("status")):
        deed = {"done": "closed", "dropped": "dropped"}.get(status, f"moved to {status}")
    elif event.facts.get("outcome") == "failed":
        deed = "given up"
    return f"{deed} by {event.actor}"
