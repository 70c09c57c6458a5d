"""What has gone silent. No event says so, so each is found by the time, and has a key by which it is told once."""

from collections.abc import Iterator

from django.utils import timezone

from afterchat.domain.notifications import Notice
from afterchat.domain.times import age
from afterchat.ops.harness import nights, reading
from afterchat.ops.notifications import runs
from afterchat.ops.notifications.listener import Listener
from afterchat.ops.records import claims
from afterchat.store.models import Event, Run
from afterchat.store.models.work import ENDED_PROCESS

_LATEST_STARTS = 200
_LATEST_NIGHTS = 20
# After these, a dispatcher records nothing until there is a task to take.
_WITHOUT_WORK = ("dispatch_started", "dispatch_resumed", "dispatch_idle")
Keyed = Iterator[tuple[str, Notice]]


def current(listener: Listener) -> dict[str, Notice]:
    """Find the silences that have begun since the channel was added, and still last."""
    found = [*_of_claims(listener), *_of_runs(listener), *_of_nights(listener)]
    return {key: notice for key, notice in found if notice.time > listener.since}


def _of_claims(listener: Listener) -> Keyed:
    lapsed = claims.unended(listener.may).filter(live_until__gt=listener.since, live_until__lte=timezone.now())
    for run in lapsed.filter(task__deleted_at=None, actor__is_active=True):
        is_by_hand = run.actor_id == listener.may.person and not run.process
        if is_by_hand or _is_the_harnesses(run):
            continue
        task = run.task
        if run.process == ENDED_PROCESS:
            headline = f"{run.actor_id} has left {task.ref} unfinished: its process is gone"
        else:
            headline = f"{run.actor_id} has gone silent on {task.ref}, last heard {age(run.seen_at)}"
        path = f"/r/{task.ref}#standing"
        notice = Notice("silence", task.ref, run.live_until, headline, task.title, path, f"afterchat show {task.ref}")
        yield f"claim {run.pk} {run.seen_at.timestamp()}", notice


def _is_the_harnesses(claim: Run) -> bool:
    """Whether a harness run was at work on the task then. That run's stop or silence is told instead."""
    if not (step := runs.last_step_on(claim.task)):
        return False
    last = runs.of_run(step.facts["run"]).last() or step
    ended_at = last.time if last.kind == "harness_stopped" else runs.falls_silent_at(last)
    return claim.started_at <= ended_at


def _of_runs(listener: Listener) -> Keyed:
    starts = reading.starts(listener.may).exclude(facts__has_key="part_of").order_by("-number")
    numbers = list(starts.values_list("number", flat=True)[:_LATEST_STARTS])
    if not numbers:
        return
    stops = Event.objects.filter(kind="harness_stopped", number__gt=numbers[-1])
    last_stop = dict(stops.order_by("number").values_list("facts__run", "number"))
    steps = Event.objects.filter(kind="harness_step", time__gt=listener.since).order_by("number")
    last_step = dict(steps.filter(number__gt=numbers[-1]).values_list("facts__run", "number"))
    for number in numbers:
        if last_stop.get(number, 0) > last_step.get(number, number):
            continue
        start = starts.get(number=number)
        last = runs.of_run(number).last() or start
        task = listener.record(start.ref)
        # A night speaks for its runs.
        if not task or not task.is_open or "night" in last.facts or runs.falls_silent_at(last) > timezone.now():
            continue
        if runs.falls_silent_at(last) > listener.since and reading.described(listener.may, start).is_silent:
            headline = f"Run {number} on {task.ref} has gone silent, last heard {age(last.time)}"
            how = (f"/harness/{number}", f"afterchat harness resume {number}")
            notice = Notice("silence", task.ref, runs.falls_silent_at(last), headline, task.title, *how)
            yield f"run {last.number}", notice


def _of_nights(listener: Listener) -> Keyed:
    starts = Event.objects.filter(listener.may.visible(), kind="dispatch_started").order_by("-number")
    for start in starts[:_LATEST_NIGHTS]:
        if nights.last_turn(start).kind == "dispatch_stopped":
            continue
        last = nights.last_heard(start)
        if last.kind in _WITHOUT_WORK or not runs.is_night_silent(start.number, last):
            continue
        headline = f"The dispatcher of {start.ref} has gone silent, last heard {age(last.time)}"
        how = (f"/?project={start.project}", "afterchat history --summary")
        yield f"night {last.number}", Notice("silence", start.ref, runs.falls_silent_at(last), headline, "", *how)
