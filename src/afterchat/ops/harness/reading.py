from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from afterchat.domain.caller import Caller
from afterchat.errors import NotFound, Refused
from afterchat.ops.core import event_lines, event_queries, filters, lookup, sound_events
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.harness import attempts, overruling
from afterchat.ops.work import review
from afterchat.schemas import scores
from afterchat.schemas.harness import (
    EXAMPLE_TAG,
    HarnessDetail,
    HarnessRound,
    HarnessRun,
    HarnessRuns,
    HarnessStep,
    ListHarnessRuns,
    OfARun,
    Trial,
)
from afterchat.store.models import Entry, Event, Record, Run, Tag

_MOST_EXAMPLES = 10
_EXAMPLE_CHARS = 2000


def starts(may: Rights) -> QuerySet[Event]:
    return event_queries.visible(may).filter(kind="harness_started").select_related("strings")


def start_of(may: Rights, number: int) -> Event:
    if not (found := starts(may).filter(number=number).first()):
        raise NotFound(f"No harness run {number}. `afterchat harness list` shows them.")
    return found


def list_harness_runs(caller: Caller, args: ListHarnessRuns) -> HarnessRuns:
    """List the harness's runs, without those that are parts of a comparison."""
    may = rights(caller)
    found = starts(may).exclude(facts__has_key="part_of")
    if args.task:
        found = found.filter(ref__in=lookup.record(may, args.task, "task", role="task").all_refs())
    elif key := lookup.project_to_read(may, args.project or "ALL"):
        found = found.filter(project=key)
    numbers = list(found.order_by("-number").values_list("number", flat=True)[: args.limit + 1])
    result = HarnessRuns(runs=[], has_more=len(numbers) > args.limit)
    for number in numbers[: args.limit]:
        try:
            result.runs.append(described(may, start_of(may, number)))
        except Exception as error:  # noqa: BLE001
            result.damaged[number] = _to_blame(error, may, number)
    return result


def _to_blame(error: Exception, may: Rights, run: int) -> int:
    project = Event.objects.filter(number=run).values("project")
    return sound_events.to_blame(error, event_queries.visible(may).filter(project__in=project, number__gte=run))


def get_harness_run(caller: Caller, args: OfARun) -> HarnessDetail:
    """A run's steps and rounds, with their commits, scores, findings and cost."""
    may = rights(caller)
    try:
        start = start_of(may, args.run)
        run = described(may, start)
        parts = [described(may, start_of(may, number)) for number in run.parts]
    except Exception as error:
        cause = f"Run {args.run} cannot be shown, since event {_to_blame(error, may, args.run)} is damaged."
        raise Refused(f"{cause} Run `afterchat history --validate`.") from error
    finals = {one.variant: one.rounds[0] for one in parts if one.mode == "judge" and one.rounds}
    # An agent could otherwise teach its own judge.
    notes = filters.records(may, start.project, ["open"]).filter(type="note")
    trusted = notes.filter(created_by__person=None, updated_by__person=None)
    kept = trusted.among(Q(pk__in=Tag.objects.filter(name=EXAMPLE_TAG).values("record")))
    return HarnessDetail(
        **dict(run),
        trials=[Trial(run=one, final=finals.get(one.variant)) for one in parts if one.mode == "run"],
        examples=[f"{one.title}\n{one.body[:_EXAMPLE_CHARS]}" for one in kept.order_by("-pk")[:_MOST_EXAMPLES]],
    )


def described(may: Rights, start: Event) -> HarnessRun:
    task = lookup.record(may, start.ref)
    # The task may have been moved before the run stopped.
    later = event_queries.visible(may).filter(project__in={start.project, task.project_id}, number__gt=start.number)
    kinds = ("harness_step", "harness_stopped", "harness_taken", "task_dispatched")
    events = sorted(later.filter(kind__in=kinds, facts__run=start.number), key=lambda one: one.number)
    steps = [one for one in events if one.kind == "harness_step"]
    rubric = review.rubric_of(start)
    rounds = _rounds(may, steps, rubric)
    best = _best(rounds)
    last = next((one for one in reversed(events) if one.kind != "harness_taken"), start)
    parts = later.filter(kind="harness_started", facts__part_of=start.number)
    # Each turn of a role begins with a step of its own, and may have cost something whether or not it ended.
    turns = sum(one.facts["progress"] == "started" and one.facts["step"] != "verify" for one in steps)
    stopped = last.facts.get("stop")
    final = {one.task: one for one in rounds}.values()
    if stopped == "accepted" and any(one.overruled_by and one.result != "pass" for one in final):
        stopped = "overruled"
    strings = event_lines.strings_of(start)
    return HarnessRun(
        number=start.number,
        key=start.facts["key"],
        task=task.ref,
        title=task.title,
        mode=start.facts["mode"],
        variant=strings.get("variant", ""),
        branch=f"harness/{start.ref.lower()}-{start.number}",
        settings=strings.get("settings", []),
        rubric=rubric,
        started_at=start.time,
        started_by=start.actor,
        last_at=last.time,
        stopped=stopped,
        stop_detail=event_lines.strings_of(last).get("detail", "") if stopped else "",
        limited_until=attempts.limited_until(last),
        is_asked_to_stop=stopped in (None, "limit", "killed") and is_asked_to_stop(may, start),
        night=next((one.facts["night"] for one in reversed(events) if one.kind == "task_dispatched"), None),
        is_silent=not stopped and _is_silent(task, last, parts),
        steps=_steps(steps),
        rounds=rounds,
        best=best.number if best else None,
        taken=next((one.facts["round"] for one in reversed(events) if one.kind == "harness_taken"), None),
        is_cost_whole=sum("cost_millionths" in one.facts for one in steps) >= turns,
        parts=sorted(one.number for one in parts) if start.facts["mode"] == "compare" else [],
        **_spent(steps),
    )


def is_asked_to_stop(may: Rights, start: Event) -> bool:
    events = event_queries.on(lookup.record(may, start.ref)).filter(number__gt=start.number)
    found = events.filter(kind__in=("stop_requested", "harness_stopped", "task_released"))
    return attempts.is_asked_to_stop(start.number, sorted(found, key=lambda one: one.number))


def _is_silent(task: Record, last: Event, parts: QuerySet[Event]) -> bool:
    """For a run whose process nobody here can see. A builder keeps its claim alive through a long turn."""
    lately = timezone.now() - timedelta(hours=task.project.idle_hours)
    runs = list(parts.values_list("number", flat=True))
    steps_of_parts = Event.objects.filter(kind="harness_step", time__gt=lately, facts__run__in=runs)
    if last.time > lately or (runs and steps_of_parts.exists()):
        return False
    return not Run.objects.filter(task__ref=last.ref, ending="", live_until__gt=timezone.now()).exists()


def _best(rounds: list[HarnessRound]) -> HarnessRound | None:
    """Choose the best round that passed the finish, at the last task that has one."""
    # A plan is verified once more as its last subtask left it, and may fail then.
    # An earlier failure of the same commit does not count: the verify command may have been fixed since.
    last_failed = {one.commit: one.number for one in rounds if one.commit and "verify" in one.failed_checks}
    passed = [one for one in rounds if one.is_finished and one.number > last_failed.get(one.commit or "", 0)]
    return max((one for one in passed if one.task == passed[-1].task), key=lambda one: one.merit, default=None)


def _spent(steps: Iterable[Event]) -> dict[str, Any]:
    facts = [one.facts for one in steps]
    costs = [one["cost_millionths"] for one in facts if "cost_millionths" in one]
    return {
        "duration_ms": sum(one.get("duration_ms", 0) for one in facts),
        "cost_usd": sum(costs) / 1e6 if costs else None,
    }


def _steps(events: list[Event]) -> list[HarnessStep]:
    refused = [one.facts["event"] for one in events if one.facts["progress"] == "refused" and "event" in one.facts]
    failed = {one.number: one.facts.get("failed", []) for one in Event.objects.filter(number__in=refused)}
    return [_step(one, failed.get(one.facts.get("event"), [])) for one in events]


def _step(event: Event, failed_checks: list[str]) -> HarnessStep:
    facts = event.facts
    return HarnessStep(
        number=event.number,
        time=event.time,
        task=event.ref,
        result=facts["progress"],
        commit=event.git and event.git["head"],
        unobservable=facts.get("unobservable", []),
        edited=facts.get("edited", False),
        failed_checks=failed_checks,
        **{name: facts.get(name) for name in ("step", "round", "agent", "exit_code", "note", "night")},
        **_spent([event]),
    )


def _rounds(may: Rights, steps: list[Event], rubric: list[scores.Dimension]) -> list[HarnessRound]:
    outcomes = Event.objects.in_bulk([one.facts["event"] for one in steps if "event" in one.facts])
    grouped: dict[int, list[Event]] = {}
    for step in (one for one in steps if one.facts["round"]):
        grouped.setdefault(step.facts["round"], []).append(step)
    rounds = []
    for number, its in grouped.items():
        one = HarnessRound(number=number, task=its[0].ref, **_spent(its))
        rounds.append(one)
        for step in its:
            if (step.facts["step"], step.facts["progress"]) == ("build", "done") and step.git:
                one.commit = step.git["head"]
            if outcome := outcomes.get(step.facts.get("event")):
                _add_outcome(may, one, outcome, step, rubric)
    return rounds


def _add_outcome(may: Rights, one: HarnessRound, event: Event, step: Event, rubric: list[scores.Dimension]) -> None:
    """Fill in a round from the finish's and the review's own events, so that the harness can claim none of it."""
    facts = event.facts
    if event.kind == "review":
        one.result = facts["result"]
        one.reviewed_by = event.actor
        one.scores = facts.get("scores", {})
        one.passed = facts["passed"]
        one.criteria = facts["passed"] + facts["unmet"] + facts["unobserved"]
        one.score = scores.weighted(one.scores, rubric)
        failing, one.overruled_by = overruling.standing(event)
        if one.overruled_by:
            one.result = "fail" if failing else "pass"
            one.passed = max(one.criteria - len(failing - {0}), 0)
    else:
        one.is_finished = event.kind == "task_finished"
        one.commit = event.git and event.git["head"]
        one.proof = facts.get("proof")
        one.failed_checks = facts.get("failed", [])
        one.output = facts.get("output")
    # A refusal has no entry of its own. The handover after it tells the next builder.
    told = Entry.objects.filter(record=lookup.record(may, event.ref), event__gte=event.number, event__lt=step.number)
    if entry := told.filter(kind__in=("review", "finish", "handover")).order_by("number").first():
        one.findings, one.entry = entry.text, entry.ref
