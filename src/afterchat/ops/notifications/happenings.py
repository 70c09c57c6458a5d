"""What an event has to tell a person now. It has nothing once the matter is settled."""

from collections.abc import Callable
from datetime import datetime

from django.db.models import Q, QuerySet

from afterchat.domain import harness_words, workspace_refs
from afterchat.domain.notifications import Notice
from afterchat.ops.core import event_lines, event_queries
from afterchat.ops.notifications import runs
from afterchat.ops.notifications.listener import Listener
from afterchat.ops.records import answers, claims
from afterchat.ops.workspaces import approvals
from afterchat.store.models import Event, Record, Verdict

_INTO_REVIEW = Q(kind__in=("task_finished", "task_updated", "task_created"), facts__status="review")
_AS_A_QUESTION = Q(kind__in=("note_created", "note_updated"), facts__kind="question")
_ALWAYS = ("question_opened", "command_held", "harness_stopped", "dispatch_idle", "dispatch_stopped")
_BY_THE_PERSON = ("interrupted", "stopped")
_FOR_THE_DISPATCHER = ("time", "cost", "killed")
# After these, the dispatcher takes the run up again.
_PAUSES = ("limit", "killed")
_COUNTS = {
    "done": "done",
    "landed": "of them landed",
    "in_review": "in review",
    "parked": "parked",
    "not_attempted": "not attempted",
}


class NotYet(Exception):
    """The event must be looked at again later."""


def candidates() -> QuerySet[Event]:
    wanted = Event.objects.filter(Q(kind__in=_ALWAYS) | _INTO_REVIEW | _AS_A_QUESTION)
    return wanted.exclude(facts__has_key="imported").select_related("strings").order_by("number")


def notice_of(listener: Listener, event: Event) -> Notice | None:
    if not listener.may.reads(event.project):
        return None
    tell = _TELLERS[event.kind]
    is_a_deed = tell in (_question, _review, _held)
    if is_a_deed and listener.did(event, event_lines.strings_of(event).get("client")):
        return None
    return tell(listener, event)


def _question(listener: Listener, event: Event) -> Notice | None:
    if event.kind == "note_updated" and "kind" not in event.facts.get("fields", ()):
        return None
    note = listener.record(event.target or event.ref)
    if not note or note.kind != "question" or answers.latest(note):
        return None
    tasks = [one for one in answers.tasks_of(note) if listener.may.reads(one.project_id)]
    headline = f"{event.actor} asks {note.ref}" + (f", on {tasks[0].ref}" if tasks else "")
    # A long first line is in the body again, whole.
    text = note.body if note.body.startswith(note.title.removesuffix("…")) else f"{note.title} {note.body}"
    path = f"/r/{note.ref}?notified=question#slip-{note.ref}"
    command = f"afterchat answer {note.ref} TEXT"
    # A reviewer's question is settled by the verdict.
    if verdict := Verdict.objects.filter(question=note, task__in=tasks, task__status="review").first():
        path, command = _to_judge(verdict.task)
    return Notice("question", note.ref, event.time, headline, text, path, command)


def _to_judge(task: Record) -> tuple[str, str]:
    return f"/r/{task.ref}?notified=review#slip-{task.ref}", f"afterchat review {task.ref}"


def _held(listener: Listener, event: Event) -> Notice | None:
    place = workspace_refs.parse(event.facts["command"])
    job = place and approvals.held(listener.may).filter(workspace=place.number, number=place.command or 0).first()
    if not job:
        return None
    headline = f"{job.actor} needs approval for the command {job.ref}"
    path = f"/workspaces?notified={job.ref}"
    return Notice("held", job.ref, event.time, headline, job.command, path, f"afterchat workspace approve {job.ref}")


def _review(listener: Listener, event: Event) -> Notice | None:
    task = listener.record(event.ref)
    if not task or task.status != "review":
        return None
    if event.kind == "task_updated" and "status" not in event.facts.get("fields", ()):
        return None
    # It has left review since and come back, or a reviewer's question stands for it.
    later = event_queries.on(task).filter(number__gt=event.number, facts__has_key="status")
    if later.exclude(facts__status="review").exists() or task.verdicts.exclude(question=None).exists():
        return None
    if not (since := _left_to_a_person(task, event)):
        return None
    return Notice("review", task.ref, since, f"{task.ref} waits for a review", task.title, *_to_judge(task))


def _left_to_a_person(task: Record, event: Event) -> datetime | None:
    """Say since when no harness run is about to judge the task. None for a comparison's copy."""
    if not (step := runs.last_step_on(task, before=event.number)):
        return event.time
    run = step.facts["run"]
    if runs.is_a_trial(run):
        return None
    last = runs.of_run(run).last() or step
    if last.kind != "harness_stopped":
        if not runs.is_run_silent(last):
            raise NotYet
        return event.time
    night = last.facts.get("night")
    if night and last.facts["stop"] in _PAUSES and last.number > event.number:
        latest = runs.of_night(night).last() or last
        if latest.kind != "dispatch_stopped" and not runs.is_night_silent(night, latest):
            raise NotYet
    return max(event.time, last.time)


def _stop(listener: Listener, event: Event) -> Notice | None:
    why = event.facts["stop"]
    run = event.facts["run"]
    if why in harness_words.FINAL or why in _BY_THE_PERSON or runs.is_a_trial(run):
        return None
    is_dispatched = "night" in event.facts
    # Any run waits out a limit by itself.
    if why == "limit" or (is_dispatched and why in _FOR_THE_DISPATCHER):
        return None
    task = listener.record(event.ref)
    if not task or runs.of_run(run).filter(number__gt=event.number).exists():
        return None
    if task.closed_at and task.closed_at > event.time:
        return None
    if why == "closed" and task.updated_by_id == listener.may.person:
        return None
    if why == "person" and _has_asked(listener, event):
        return None
    headline = f"Run {run} on {task.ref} stopped: {harness_words.WHY[why]}"
    detail = event_lines.strings_of(event).get("detail")
    text = f"{task.title[:100]}: {detail}" if detail else task.title
    if is_dispatched:
        # Its page has the button that releases it, and so has it tried again.
        path = f"/r/{task.ref}?notified=stop#stalled-{task.ref}"
        return Notice("stop", task.ref, event.time, headline, text, path, f"afterchat task release {task.ref}")
    return Notice("stop", task.ref, event.time, headline, text, f"/harness/{run}", f"afterchat harness resume {run}")


def _has_asked(listener: Listener, stop: Event) -> bool:
    """Whether the run stopped for a question that is told by itself, or that has been answered since."""
    refs = {stop.ref, *runs.of_run(stop.facts["run"]).values_list("ref", flat=True)}
    for task in filter(None, map(listener.record, refs)):
        for question in claims.linked_notes(task).filter(listener.may.visible(), kind="question"):
            answer = answers.latest(question)
            if answer.created_at >= stop.time if answer else question.created_at >= listener.since:
                return True
    return False


def _night(listener: Listener, event: Event) -> Notice | None:
    if not _is_news_of_a_night(event):
        return None
    events = runs.of_night(event.facts.get("night", 0)).filter(number__gt=event.number)
    if event.kind == "dispatch_stopped" and events.filter(kind="dispatch_resumed").exists():
        return None
    if any(map(_is_news_of_a_night, events.filter(kind__in=("dispatch_idle", "dispatch_stopped")))):
        return None
    if event.kind == "dispatch_idle":
        headline = f"The dispatcher of {event.ref} has done what it can, and waits"
    else:
        ending = harness_words.NIGHT_ENDINGS[event.facts.get("ending", "finished")]
        headline = f"The night in {event.ref} is over: {ending}"
    path = f"/?project={event.project}"
    return Notice("night", event.ref, event.time, headline, _tally(event), path, "afterchat history --summary")


def _is_news_of_a_night(event: Event) -> bool:
    ending = event.facts.get("ending")
    if ending in _BY_THE_PERSON:
        return False
    if ending in ("killed", "failed"):
        return True
    # Whoever has just started it sees that it has nothing to take.
    earlier = runs.of_night(event.facts.get("night", 0)).filter(number__lt=event.number)
    if not earlier.filter(kind="task_dispatched").exists():
        return False
    idle = earlier.filter(kind="dispatch_idle").last()
    return not idle or _counts(event) != _counts(idle)


def _counts(event: Event) -> dict[str, int]:
    return {name: event.facts[name] for name in _COUNTS if event.facts.get(name)}


def _tally(event: Event) -> str:
    parts = [f"{count:,} {_COUNTS[name]}" for name, count in _counts(event).items()]
    if minutes := event.facts.get("duration_ms", 0) // 60_000:
        parts.append(f"{minutes // 60} h {minutes % 60} min".removeprefix("0 h "))
    if cost := event.facts.get("cost_millionths"):
        parts.append(f"${cost / 1e6:,.2f}")
    return ", ".join(parts)


_TELLERS: dict[str, Callable[[Listener, Event], Notice | None]] = {
    **dict.fromkeys(("question_opened", "note_created", "note_updated"), _question),
    **dict.fromkeys(("task_finished", "task_updated", "task_created"), _review),
    **dict.fromkeys(("dispatch_idle", "dispatch_stopped"), _night),
    "command_held": _held,
    "harness_stopped": _stop,
}
