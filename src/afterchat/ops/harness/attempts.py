"""The latest harness run on each of some tasks, as far as a dispatcher needs to know it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from django.db.models import Q

from afterchat.domain.harness_words import FINAL
from afterchat.ops.core import event_lines
from afterchat.schemas.dispatch import Attempt
from afterchat.store import engine
from afterchat.store.batches import batched
from afterchat.store.models import Actor, Event, Record

_OF_THE_RUN = ("harness_started", "task_dispatched", "harness_step", "harness_stopped")
_ASKING_AGAIN = ("task_released", "task_updated", "instructions", "review", "verdict_overruled")
_KINDS = (*_OF_THE_RUN, *_ASKING_AGAIN, "stop_requested", "land_refused")
# Changing only these says nothing about a failure.
_NO_REASON_TO_RETRY = {"priority", "tags"}
_REFS_AT_ONCE = 500


@dataclass
class LastRun:
    start: Event
    # All of the task's events of the kinds above, the oldest first. For a plan they include the steps on its subtasks.
    events: list[Event]
    subtasks: list[Record]
    # Another try costs money, so only those who may release a task can ask for one.
    may_ask: set[str]

    @cached_property
    def own(self) -> list[Event]:
        number = self.start.number
        return [one for one in self.events if one.kind in _OF_THE_RUN and one.facts.get("run", one.number) == number]

    @property
    def last(self) -> Event:
        return self.own[-1]

    @property
    def stopped(self) -> str | None:
        return self.last.facts["stop"] if self.last.kind == "harness_stopped" else None

    @property
    def detail(self) -> str:
        return str(event_lines.strings_of(self.last).get("detail", "")) if self.stopped else ""

    @property
    def is_over(self) -> bool:
        return self.stopped in FINAL

    @cached_property
    def night(self) -> int | None:
        return next((one.facts["night"] for one in reversed(self.own) if one.kind == "task_dispatched"), None)

    @cached_property
    def agents(self) -> set[str]:
        return {one.facts["agent"] for one in self.own if "agent" in one.facts}

    @property
    def has_planned(self) -> bool:
        return any(one.facts.get("step") == "plan" for one in self.own)

    @property
    def has_stood_still(self) -> bool:
        """Whether it stopped again without a step, when it was last taken."""
        return self.own[-2].kind == "task_dispatched"

    @cached_property
    def asked_again_at(self) -> int:
        """The number of the last event by which somebody has asked for another try."""
        asking = [one for one in self.events if one.kind in _ASKING_AGAIN and one.actor not in self.agents]
        # `land` reopens a task in a person's name, in the same write, and that must not go on for ever.
        sent_back_at = {one.time for one in self.events if one.kind == "land_refused"}
        asking = [one for one in asking if _asks_again(one) and one.time not in sent_back_at]
        return max((one.number for one in asking if one.actor in self.may_ask), default=0)

    @property
    def kills_in_a_row(self) -> int:
        """Count how often its process has ended since it last got a step further."""
        count = 0
        for event in reversed(self.own):
            if event.number < self.asked_again_at or event.facts.get("progress") not in (None, "started"):
                break
            if event.facts.get("stop") == "killed":
                count += 1
        return count

    def sent_back_after(self, number: int) -> int:
        return sum(one.kind == "land_refused" and one.number > number for one in self.events)

    def described(self, *, is_retried: bool) -> Attempt:
        return Attempt(
            run=self.start.number,
            key=self.start.facts["key"],
            night=self.night,
            last_event=self.last.number,
            last_at=self.last.time,
            stopped=self.stopped,
            limited_until=limited_until(self.last),
            detail=self.detail if self.stopped == "limit" else "",
            is_retried=is_retried,
        )


def _asks_again(event: Event) -> bool:
    return event.kind != "task_updated" or not set(event.facts.get("fields", ())) <= _NO_REASON_TO_RETRY


def limited_until(stop: Event) -> datetime | None:
    return datetime.fromtimestamp(stop.facts["until"], UTC) if "until" in stop.facts else None


def is_asked_to_stop(run: int, events: Sequence[Event]) -> bool:
    """Whether a request to stop is still to be met. The events are the task's, the oldest first."""
    for event in reversed(events):
        if event.kind == "task_released":
            return False
        if event.facts.get("run") != run:
            continue
        if event.kind == "stop_requested":
            return True
        # After these two, it would go on by itself.
        if event.kind == "harness_stopped" and event.facts["stop"] not in ("killed", "limit"):
            return False
    return False


def of(project: str, tasks: Sequence[Record]) -> dict[int, LastRun]:
    """Find the last run that was to build each task, if there was one."""
    by_ref = {task.ref: task for task in tasks}
    started = Event.objects.filter(project=project, kind="harness_started").values_list("ref", flat=True)
    events = _events_on(sorted(by_ref.keys() & set(started)))
    if not events:
        return {}
    may_ask = set(Actor.objects.filter(Q(person=None) | Q(dispatches=True)).values_list("name", flat=True))
    found = {}
    for ref, its in events.items():
        starts = [one for one in its if one.kind == "harness_started" and one.facts["mode"] == "run"]
        if starts:
            found[by_ref[ref].pk] = _with_its_plan(by_ref[ref], LastRun(starts[-1], its, [], may_ask))
    return found


def _events_on(refs: list[str]) -> dict[str, list[Event]]:
    found = defaultdict(list)
    for batch in batched(refs, _REFS_AT_ONCE):
        numbers = Event.objects.filter(ref__in=batch).values("number")
        matching = Event.objects.filter(number__in=numbers, kind__in=_KINDS)
        for event in matching.only("time", "actor", "kind", "ref", "facts").order_by("number"):
            found[event.ref].append(event)
    return found


def _with_its_plan(task: Record, run: LastRun) -> LastRun:
    if run.is_over or (run.night and not run.has_planned):
        return run
    below = [subtask for _, subtask in engine.links_from([task.pk], "parent", backwards=True)]
    subtasks = list(Record.objects.live().brief().filter(pk__in=engine.ids(below))) if below else []
    theirs = [one for its in _events_on([one.ref for one in subtasks]).values() for one in its]
    return LastRun(run.start, sorted([*run.events, *theirs], key=lambda one: one.number), subtasks, run.may_ask)
