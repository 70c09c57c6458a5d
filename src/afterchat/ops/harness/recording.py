"""Only the person who started a run adds to its record, so no role can write a step for itself."""

from typing import Any

from afterchat.domain import long_texts
from afterchat.domain.caller import Caller
from afterchat.errors import Forbidden, Invalid, NotFound
from afterchat.ops.core import event_queries, lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.harness import reading
from afterchat.ops.records import tasks
from afterchat.schemas.harness import HarnessRun, LogHarnessStep, StartHarness, StopHarness, TakeHarnessRound
from afterchat.schemas.tasks import CreateTask
from afterchat.store.ledger import writing
from afterchat.store.models import Event, Record

_OUTCOMES = {"verify": ("task_finished", "finish_refused"), "review": ("review",)}


def start_harness(caller: Caller, args: StartHarness) -> HarnessRun:
    """Record that a harness run begins on a task. `afterchat harness` calls this and the next three."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("run the harness", consent=False)
        if earlier := reading.starts(may).filter(actor=caller.actor, facts__key=args.key).first():
            return reading.described(may, earlier)
        task = lookup.task_to_write(may, args.task)
        facts: dict[str, Any] = {"agent": args.reviewer} if args.reviewer else {}
        if args.part_of:
            facts["part_of"] = _own(may, args.part_of).number
            task = _copy(caller, task, args.key)
        strings = args.model_dump(include={"rubric", "settings", "variant"}) | process_of(caller)
        write.event("harness_started", task.ref, strings=strings, key=args.key, mode=args.mode, **facts)
        return reading.described(may, reading.start_of(may, write.head.number))


def process_of(caller: Caller) -> dict[str, object]:
    """Name the harness's process, so that a run that is killed does not seem to go on."""
    return {"process": caller.process} if caller.process else {}


def _copy(caller: Caller, task: Record, key: str) -> Record:
    """Copy a task for one variant. Nothing in the copy names the variant, so that its judge cannot tell."""
    notes = task.links_out.filter(relation="related", target__deleted_at=None).exclude(target__type="task")
    copy = CreateTask(
        project=task.project_id,
        title=task.title,
        **{name: getattr(task, name) for name in long_texts.names_of("task")},
        acceptance=[one["text"] for one in task.acceptance],
        tags=[f"trial-{key[:6]}"],
        link=list(notes.filter(rights(caller).visible("target__project")).values_list("target__ref", flat=True)[:100]),
    )
    return Record.objects.get(ref=tasks.create_task(caller, copy).ref)


def _own(may: Rights, number: int) -> Event:
    start = reading.start_of(may, number)
    may.require_write(start.project)
    if start.actor != may.caller.actor:
        raise Forbidden(f"Run {number} belongs to {start.actor}. Nobody else may add to it.")
    return start


def log_harness_step(caller: Caller, args: LogHarnessStep) -> HarnessRun:
    """Record that a step of a run has begun, ended or failed."""
    with writing(caller) as write:
        may = rights(caller)
        start = _own(may, args.run)
        task = lookup.record(may, args.task, "task", role="task")
        if task.project_id != start.project:
            raise Invalid(f"{task.ref} is not in {start.project}, the project of that run.")
        outcomes = event_queries.on(task).filter(kind__in=_OUTCOMES.get(args.step, ()))
        if args.event and not outcomes.filter(number=args.event).exists():
            raise NotFound(f"Event {args.event} is not an outcome of that step on {task.ref}.")
        facts = args.model_dump(exclude={"task", "result", "cost_usd", "note"}, exclude_defaults=True)
        facts |= {"round": args.round, "progress": args.result}
        if args.cost_usd is not None:
            facts["cost_millionths"] = round(args.cost_usd * 1e6)
        if args.note and (note := lookup.record(may, args.note, "note", role="note")).project_id == start.project:
            facts["note"] = note.ref
        write.event("harness_step", task.ref, strings=process_of(caller), **facts)
        return reading.described(may, start)


def stop_harness(caller: Caller, args: StopHarness) -> HarnessRun:
    """Record why a run has stopped. A further step takes it up again."""
    with writing(caller) as write:
        may = rights(caller)
        start = _own(may, args.run)
        facts = args.model_dump(include={"until", "night"}, exclude_none=True)
        strings: dict[str, object] = {"detail": args.detail} if args.detail else {}
        task = lookup.record(may, start.ref)
        write.event("harness_stopped", task.ref, strings=strings, run=start.number, stop=args.why, **facts)
        return reading.described(may, start)


def take_harness_round(caller: Caller, args: TakeHarnessRound) -> HarnessRun:
    """Record that a round's commit was merged."""
    with writing(caller) as write:
        may = rights(caller)
        start = _own(may, args.run)
        if not any(one.number == args.round and one.commit for one in reading.described(may, start).rounds):
            raise NotFound(f"Run {args.run} has no commit in round {args.round}.")
        write.event("harness_taken", lookup.record(may, start.ref).ref, run=start.number, round=args.round)
        return reading.described(may, start)
