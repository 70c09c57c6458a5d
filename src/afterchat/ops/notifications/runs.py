"""How the harness's runs and a dispatcher's nights stand, as far as that decides what is told."""

from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from afterchat.ops.core import event_queries
from afterchat.store.models import Event, Project, Record, Run

OF_A_RUN = ("harness_step", "harness_stopped", "task_dispatched")
OF_A_NIGHT = ("dispatch_resumed", "dispatch_idle", "dispatch_stopped", *OF_A_RUN)
# The default of --role-minutes.
_LONG_TURN = timedelta(hours=2)


def of_run(number: int) -> QuerySet[Event]:
    return Event.objects.filter(kind__in=OF_A_RUN, number__gt=number, facts__run=number).order_by("number")


def of_night(number: int) -> QuerySet[Event]:
    return Event.objects.filter(kind__in=OF_A_NIGHT, number__gt=number, facts__night=number).order_by("number")


def last_step_on(task: Record, before: int | None = None) -> Event | None:
    steps = event_queries.on(task).filter(kind="harness_step")
    return (steps.filter(number__lt=before) if before else steps).order_by("number").last()


def is_a_trial(run: int) -> bool:
    """Whether it is one variant of a comparison, which then speaks for it."""
    return Event.objects.filter(number=run, facts__has_key="part_of").exists()


def patience(project: str) -> timedelta:
    return timedelta(hours=Project.objects.values_list("idle_hours", flat=True).get(key=project))


def falls_silent_at(last: Event) -> datetime:
    # Only a builder has a claim, by which it shows that it is alive.
    is_anothers_turn = last.facts.get("progress") == "started" and last.facts.get("step") not in ("build", "verify")
    return last.time + patience(last.project) + (_LONG_TURN if is_anothers_turn else timedelta())


def is_run_silent(last: Event) -> bool:
    """A builder keeps its claim alive through a long turn."""
    return falls_silent_at(last) <= timezone.now() and not _is_claimed([last.ref])


def is_night_silent(number: int, last: Event) -> bool:
    if falls_silent_at(last) > timezone.now():
        return False
    events = of_night(number)
    # A dispatcher that waits out a usage limit has nothing to say until then.
    resets = [one.facts["until"] for one in events.filter(facts__has_key="until")]
    if resets and max(resets) > (timezone.now() - patience(last.project)).timestamp():
        return False
    return not _is_claimed(list(events.order_by().values_list("ref", flat=True).distinct()))


def _is_claimed(refs: list[str]) -> bool:
    live = Run.objects.filter(ending="", live_until__gt=timezone.now()).values_list("task__ref", flat=True)
    return not set(refs).isdisjoint(live)
