"""One change to several tasks. It is made to all of them or to none, so a failure leaves nothing to sort out."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Q

from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import OPEN_STATUSES, some_of
from afterchat.errors import AfterchatError, Forbidden, Invalid, NeedsReason, NotFound, Refused, TasksRefused
from afterchat.messages import Arg, PerFace, joined, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import checkboxes, claims, editing, tasks
from afterchat.schemas.tasks import UpdatedTask, UpdatedTasks, UpdateTask, UpdateTasks
from afterchat.store.index import writer
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Link, Record
from afterchat.text.plurals import counted

_MOST_EXPLAINED = 10


class _Claimed(Refused):
    """A new status would end the claim of somebody who is at work."""


def update_tasks(caller: Caller, args: UpdateTasks) -> UpdatedTasks:
    """Make the same change to several tasks. If any of them cannot be changed, none is, and the error names each."""
    with writing(caller) as write:
        may = rights(caller)
        results: dict[Record, UpdatedTask] = {}
        refusals: dict[str, AfterchatError] = {}
        closed = []
        for ref in dict.fromkeys(args.refs):
            try:
                task = lookup.task_to_write(may, ref)
                if task in results:
                    continue
                was_open = task.is_open
                task, result = _update(write, may, task, args)
            except (Refused, Forbidden, NotFound, Invalid) as error:
                refusals[ref] = error
                continue
            results[task] = result
            if was_open and not task.is_open:
                closed.append(task)
        if refusals:
            raise _explained(refusals, len(results) + len(refusals), args)
        writer.index_all_again([task for task, result in results.items() if editing.outdates_index(result.changed)])

        # Only now, since a task that the first one frees may be closed by this call too.
        for task in _with_consequences(closed):
            with _apart(write):
                tasks.tell_what_follows(write, may, task)
                results[task].notices += write.notices
        _tell_of_assigning(write, may, results)
        return UpdatedTasks(tasks=list(results.values()), notices=write.notices)


def _update(write: Write, may: Rights, task: Record, args: UpdateTasks) -> tuple[Record, UpdatedTask]:
    change = args.model_dump(exclude={"refs", "end_claims"}, exclude_unset=True)
    if args.status == task.status:
        # It keeps the reason for which it got that status.
        change.pop("reason", None)
    elif args.status and not args.end_claims:
        _require_unclaimed(may, task)
    with _apart(write):
        update = tasks.apply(write, may, UpdateTask.model_construct(ref=task.ref, **change), is_indexed_later=True)
        changed = update.close()
        outcome = "updated" if write.kinds else "unchanged"
        result = UpdatedTask(ref=task.ref, title=task.title, outcome=outcome, changed=changed, notices=write.notices)
    return update.record, result


@contextmanager
def _apart(write: Write) -> Iterator[None]:
    """Within the block, the write has only one task's notices and kinds of event."""
    kinds, notices = write.kinds, write.notices
    write.kinds, write.notices = set(), []
    try:
        yield
    finally:
        write.kinds |= kinds
        write.notices = notices


def _require_unclaimed(may: Rights, task: Record) -> None:
    run = claims.last_run(task)
    if run and claims.is_live(run) and run.actor_id != may.caller.actor:
        raise _Claimed(f"{run.actor_id} is at work on {task.ref}, and a new status would end that claim.")


def _with_consequences(closed: list[Record]) -> list[Record]:
    """Leave out the tasks that free nothing and leave no loose end. Asking about each would be a third of the work."""
    ids = [task.pk for task in closed]
    linked = set(Link.objects.filter(relation="blocked_by", target__in=ids).values_list("target", flat=True))
    for ours, theirs in (("source", "target"), ("target", "source")):
        to_open_task = Q(relation="parent", **{f"{theirs}__status__in": OPEN_STATUSES})
        to_question = Q(relation="related", **{f"{theirs}__kind": "question"})
        links = Link.objects.filter(to_open_task | to_question, **{f"{ours}__in": ids})
        linked.update(links.values_list(ours, flat=True))
    return [task for task in closed if task.pk in linked or checkboxes.unsettled(task)]


def _tell_of_assigning(write: Write, may: Rights, results: dict[Record, UpdatedTask]) -> None:
    by_project = defaultdict(list)
    for task, result in results.items():
        if task.assignee and "assignee" in result.changed:
            by_project[task.project_id].append(task)
    for assigned in by_project.values():
        tasks.tell_of_assigning(write, may, assigned)


def _explained(refusals: dict[str, AfterchatError], total: int, args: UpdateTasks) -> Refused:
    """Make the one error for all refusals. A missing reason is asked for last, when nothing else is in the way."""
    firm = {ref: error for ref, error in refusals.items() if not isinstance(error, NeedsReason)}
    if not firm:
        return _missing_reason(refusals, args)
    claimed = [ref for ref, error in firm.items() if isinstance(error, _Claimed)]
    advice = PerFace("Leave those out, or fix them, and try again.", web="")
    if claimed:
        advice = PerFace(say("Leave those out, or pass {} to end the claims.", Arg("end_claims", "true")), web="")
    start = f"Nothing was changed, because {len(firm):,} of {counted(total, 'task')} cannot be changed:"
    return TasksRefused(say("{}\n{}\n{}", start, _listed(firm), advice), refs=list(firm), claimed=claimed)


def _missing_reason(refusals: dict[str, AfterchatError], args: UpdateTasks) -> NeedsReason:
    if args.status == "dropped":
        ask = PerFace(say("Pass {}", Arg("reason")), web="Give one")
        return NeedsReason(say("Nothing was changed. Dropping tasks needs a reason. {}, which each task gets.", ask))
    first, *others = refusals
    also = f" The same goes for {some_of(others, _MOST_EXPLAINED)}." if others else ""
    return NeedsReason(say("Nothing was changed. {}{}", refusals[first], also))


def _listed(refusals: dict[str, AfterchatError]) -> str:
    refs = list(refusals)
    rows = []
    for ref in refs[:_MOST_EXPLAINED]:
        name = "" if ref.upper() in str(refusals[ref]).upper() else f"{ref}: "
        rows.append(say("- {}{}", name, refusals[ref]))
    if rest := refs[_MOST_EXPLAINED:]:
        rows.append(say("- Also: {}.", ", ".join(rest)))
    return joined("\n", rows)
