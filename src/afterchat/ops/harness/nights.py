"""Reading a dispatcher's night from the ledger: how it stands, and what it has spent."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import QuerySet

from afterchat.errors import NotFound
from afterchat.ops.core import event_lines, event_queries
from afterchat.ops.core.access import Rights
from afterchat.schemas.dispatch import Night, Selection, Spent
from afterchat.store.models import Event

_TURNS = ("dispatch_resumed", "dispatch_idle", "dispatch_stopped")


def start_of(may: Rights, number: int) -> Event:
    if not (found := event_queries.visible(may).filter(kind="dispatch_started", number=number).first()):
        raise NotFound(f"No dispatcher's night has the number {number}. `afterchat history --summary` shows them.")
    return found


def _last(start: Event, *kinds: str) -> Event | None:
    """Each kind is asked for by itself, since an index orders only one."""
    found = [_later(start, kind).filter(facts__night=start.number).order_by("-number").first() for kind in kinds]
    return max(filter(None, found), key=lambda one: one.number, default=None)


def _later(start: Event, kind: str) -> QuerySet[Event]:
    return Event.objects.filter(project=start.project, kind=kind, number__gt=start.number)


def last_turn(start: Event) -> Event:
    """Give the event by which it last started, ran out of work or ended."""
    return _last(start, *_TURNS) or start


def last_heard(start: Event) -> Event:
    return _last(start, *_TURNS, "task_dispatched", "harness_step", "harness_stopped") or start


def is_asked_to_stop(start: Event) -> bool:
    if not (request := _last(start, "stop_requested")):
        return False
    stop = _last(start, "dispatch_stopped")
    return not stop or stop.number < request.number or stop.facts["ending"] == "killed"


def selection_of(start: Event) -> Selection:
    """Give the tasks that the night began with, and the assignees that it was last started for."""
    # A purge of the project's events may have erased these.
    selection = event_lines.strings_of(start).get("selection", {})
    if resumed := _last(start, "dispatch_resumed"):
        selection = selection | event_lines.strings_of(resumed).get("selection", {})
    return Selection.model_construct(project=start.project, **selection)


def described(start: Event) -> Night:
    turn, last = last_turn(start), last_heard(start)
    return Night(
        number=start.number,
        project=start.project,
        started_at=start.time,
        started_by=start.actor,
        last_at=last.time,
        ending=turn.facts.get("ending"),
        is_idle=last.kind == "dispatch_idle",
        is_asked_to_stop=is_asked_to_stop(start),
        settings=event_lines.strings_of(_last(start, "dispatch_resumed") or start).get("settings", []),
    )


def spent(project: str, nights: Collection[int], after: int) -> Spent:
    events = Event.objects.filter(project=project, kind="harness_step", number__gt=after)
    steps = [facts for facts in events.values_list("facts", flat=True) if facts.get("night") in nights]
    turns = [one for one in steps if one["step"] != "verify"]
    begun = sum(one["progress"] == "started" for one in turns)
    priced = [one for one in turns if "cost_millionths" in one]
    by_run: defaultdict[str, float] = defaultdict(float)
    for one in priced:
        by_run[str(one["run"])] += one["cost_millionths"] / 1e6
    total = sum(one["cost_millionths"] for one in priced) / 1e6
    paid = sum(one["cost_millionths"] > 0 for one in priced)
    return Spent(
        duration_ms=sum(one.get("duration_ms", 0) for one in steps),
        cost_usd=total if priced else None,
        is_cost_whole=len(priced) >= begun,
        turns=sum(one["progress"] in ("done", "proposed", "agreed") for one in turns),
        turn_cost=total / paid if paid else 0,
        by_run=by_run,
    )
