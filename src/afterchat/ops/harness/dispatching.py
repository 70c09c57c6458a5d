"""The operations by which a dispatcher finds its work and records its night. None of them starts a program."""

from collections import Counter
from typing import Any

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import Conflict, Forbidden, Invalid
from afterchat.ops.core import event_queries, lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.harness import account, nights, queue, reading, recording
from afterchat.ops.work import groundwork
from afterchat.schemas.dispatch import (
    Account,
    DispatchQueue,
    DispatchTask,
    EndNight,
    GetDispatchQueue,
    GetGroundwork,
    Groundwork,
    Night,
    Selection,
    Spent,
    StartNight,
)
from afterchat.schemas.harness import HarnessRun
from afterchat.store.ledger import writing
from afterchat.store.models import Event

# A night may go on with other roles, but not with other tasks.
_ROUTING = {"assignees", "takes_unassigned"}
_SELECTED = {"refs", "ready", *_ROUTING}


def _resolve_refs(may: Rights, selection: Selection) -> None:
    tasks = [lookup.live_record(may, ref, "task", role="task") for ref in selection.refs]
    if other := next((task for task in tasks if task.project_id != selection.project), None):
        raise Invalid(f"{other.ref} is not in {selection.project}. Dispatch it from its own project's checkout.")
    selection.refs = [task.ref for task in tasks]


def get_dispatch_queue(caller: Caller, args: GetDispatchQueue) -> DispatchQueue:
    """The tasks that a dispatcher could take now, and what keeps it from each of the others."""
    may = rights(caller)
    lookup.project_to_read(may, args.project)
    if args.night is None:
        _resolve_refs(may, args)
        return DispatchQueue(tasks=queue.Queue(may, args, None, ()).all(), spent=Spent(), is_asked_to_stop=False)
    start = nights.start_of(may, args.night)
    taken = queue.unsettled(start.project, queue.taken_by(start.project, [start.number], start.number))
    selection = nights.selection_of(start).model_copy(update=args.model_dump(include=_ROUTING))
    return DispatchQueue(
        tasks=queue.Queue(may, selection, start.number, taken).all(),
        spent=nights.spent(start.project, [start.number], start.number),
        is_asked_to_stop=nights.is_asked_to_stop(start),
    )


def get_groundwork(caller: Caller, args: GetGroundwork) -> Groundwork:
    """The commits from which a run on a task must start. They are given only in a checkout of its project."""
    may = rights(caller)
    task = lookup.live_record(may, args.task, "task", role="task")
    return Groundwork(main_branch=task.project.main_branch or None, built_on=groundwork.built_on(may, task, None)[0])


def start_night(caller: Caller, args: StartNight) -> Night:
    """Record that a dispatcher starts, or continues after a kill. `afterchat dispatch` calls this and the next two."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("dispatch tasks", consent=False)
        key = lookup.project_to_write(may, args.project).key
        strings = {"settings": args.settings} | recording.process_of(caller)
        starts = event_queries.visible(may).filter(project=key, kind="dispatch_started", actor=caller.actor)
        if start := starts.filter(facts__key=args.key).first():
            strings["selection"] = args.model_dump(include=_ROUTING)
            write.event("dispatch_resumed", key, strings=strings, night=start.number)
            return nights.described(start)
        _resolve_refs(may, args)
        strings["selection"] = args.model_dump(include=_SELECTED)
        write.event("dispatch_started", key, strings=strings, key=args.key)
        return nights.described(nights.start_of(may, write.head.number))


def _own(may: Rights, number: int) -> Event:
    start = nights.start_of(may, number)
    may.require_write(start.project)
    if start.actor != may.caller.actor:
        raise Forbidden(f"Night {number} belongs to {start.actor}. Nobody else may add to it.")
    return start


def dispatch_task(caller: Caller, args: DispatchTask) -> HarnessRun:
    """Take a task for a night, by starting its run or going on with it. Of two that try at once, one is refused."""
    with writing(caller) as write:
        may = rights(caller)
        start = _own(may, args.night)
        task = lookup.task_to_write(may, args.task)
        if task.project_id != start.project:
            raise Invalid(f"{task.ref} is not in {start.project}, the project of that night.")
        [found] = queue.Queue(may, nights.selection_of(start), start.number, ()).of([task])
        if args.last_event != (found.attempt.last_event if found.attempt else 0):
            raise Conflict(f"Another dispatcher has taken {task.ref} meanwhile.")
        if found.state != "ready":
            raise Conflict(f"{task.ref} cannot be taken now: {found.why or f'it is {found.state}'}.")
        run = recording.start_harness(caller, args)
        if run.task != task.ref:
            raise Invalid(f"That key belongs to run {run.number}, on {run.task}. Pass a new one.")
        facts: dict[str, Any] = {"night": args.night, "run": run.number, "agent": args.builder}
        write.event("task_dispatched", task.ref, strings=recording.process_of(caller), **facts)
        return reading.described(may, reading.start_of(may, run.number))


def end_night(caller: Caller, args: EndNight) -> Account:
    """Record that a dispatcher has ended, or has run out of work."""
    may = rights(caller)
    start = _own(may, args.night)
    # Its last account is of all that its budgets have paid for, also after a weekend.
    since = start.time if args.ending else None
    # Outside the transaction, since it takes as long as the night was.
    told = account.of(may, [start], since, limits.PAGE_ITEMS)
    counts = Counter(told.counts)
    counts["done"] += counts["landed"]
    facts: dict[str, Any] = {name: count for name, count in counts.items() if name != "running"}
    facts["duration_ms"] = told.duration_ms
    if told.cost_usd is not None:
        facts["cost_millionths"] = round(told.cost_usd * 1e6)
    with writing(caller) as write:
        start = _own(rights(caller), args.night)
        strings = {"held": args.held} | recording.process_of(caller)
        if args.ending:
            write.event("dispatch_stopped", start.ref, strings=strings, night=args.night, ending=args.ending, **facts)
        else:
            write.event("dispatch_idle", start.ref, strings=strings, night=args.night, **facts)
    return account.of(may, [start], since, limits.PAGE_ITEMS)
