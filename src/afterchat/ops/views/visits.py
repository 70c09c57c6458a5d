"""What others have changed since an actor's last briefing."""

from contextlib import suppress
from datetime import timedelta

from django.db import DatabaseError
from django.db.models import QuerySet
from django.utils import timezone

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
_NO_NEWS += ("harness_started", "harness_step", "harness_stopped", "harness_taken")


def last(actor: str, project: str | None) -> Visit | None:
    return Visit.objects.filter(actor=actor, project=project or "").first()


def note(actor: str, project: str | None, event: int) -> None:
    """Record a visit. If the store is busy or cannot be written, the next briefing tells the same news again."""
    visit = Visit(actor=actor, project=project or "", event=event, time=timezone.now())
    with suppress(DatabaseError), engine.unless_busy(patience_s=0.02):
        unique, changed = ["actor", "project"], ["event", "time"]
        Visit.objects.bulk_create([visit], update_conflicts=True, unique_fields=unique, update_fields=changed)


def changes(may: Rights, project: str | None, visit: Visit | None) -> tuple[dict[int, str], bool]:
    events = event_queries.visible(may)
    if visit:
        return changes_among(may, project, events.filter(number__gt=visit.event))
    return changes_among(may, project, event_queries.from_time(events, timezone.now() - _AT_FIRST))


def changes_among(may: Rights, project: str | None, events: QuerySet[Event]) -> tuple[dict[int, str], bool]:
    """Give the changed records, the latest first, each with who last did what; and whether there may be more."""
    events = events.exclude(actor=may.caller.actor)
    rows: list[tuple[int, str, str, str, str, str | None]] = []
    # One at a time, since an index gives only one project's events in order.
    for of_one in [events.filter(project=key) for key in {project, GLOBAL}] if project else [events]:
        newest = of_one.order_by("-number")[:MOST_EVENTS]
        rows += newest.values_list("number", "ref", "target", "kind", "actor", "facts__tier")
    told: dict[str, str] = {}
    for _, ref, target, kind, actor, tier in sorted(rows, reverse=True):
        if kind in ("decision", "question_opened", "question_resolved"):
            told.setdefault(target, f"logged by {actor}")
        elif "-" in ref and kind not in _NO_NEWS and (kind.endswith("created") or ref not in told):
            told[ref] = f"{_TIER_CHANGES.get(tier, kind.split('_')[-1])} by {actor}"
    seen = Record.objects.filter(may.visible(), purged_at=None).exclude(file__source="command")
    record_of = dict(seen.filter(ref__in=told).values_list("ref", "pk"))
    moved = FormerRef.objects.filter(ref__in=told.keys() - record_of.keys(), record__in=seen)
    record_of.update(moved.values_list("ref", "record"))
    found: dict[int, str] = {}
    for ref in (ref for ref in told if ref in record_of):
        found.setdefault(record_of[ref], told[ref])
    return found, len(rows) >= MOST_EVENTS
