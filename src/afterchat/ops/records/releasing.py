"""Releasing tasks to a dispatcher, and showing first what that vouches for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from afterchat.domain.caller import Caller
from afterchat.domain.harness_words import FINAL
from afterchat.domain.vocabulary import OPEN_STATUSES, some_of
from afterchat.errors import Conflict, Forbidden, Refused
from afterchat.messages import PerFace, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import orders, releases, revisions
from afterchat.ops.records.orders import Change
from afterchat.schemas.releases import ChangedOrders, Release, ReleasedTask, ReleaseTask
from afterchat.store import engine
from afterchat.store.batches import batched
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Event, Head, Record

_MOST_NAMED = 10
_REFS_AT_ONCE = 500


def preview_release(caller: Caller, args: ReleaseTask) -> Release:
    """Show what a release of these tasks would vouch for: what was changed, and by whom."""
    may = rights(caller)
    # Read first, so that whatever is written meanwhile makes the release fail.
    through = Head.objects.get().number
    tasks = _with_subtasks(may, args.refs)
    judge = releases.Judge(may, [task.pk for task in tasks])
    changes = defaultdict(set)
    for task in tasks:
        for pk, change in judge.untrusted(task.pk):
            changes[pk].add(change)
    shown = [one for pk, its in changes.items() for one in _shown(Record.objects.get(pk=pk), sorted(its))]
    later = _changed_since(judge, tasks, args.through)
    return Release(tasks=_described(judge, tasks), changes=shown, through=through, changed_since=later, applied=False)


def release_task(caller: Caller, args: ReleaseTask) -> Release:
    """Let a dispatcher run these tasks and their open subtasks, as they now read."""
    with writing(caller) as write:
        may = rights(caller)
        tasks = _with_subtasks(may, args.refs)
        named = some_of([task.ref for task in tasks], _MOST_NAMED)
        if not releases.may_release(may):
            raise Forbidden(
                f"The agent {caller.actor} may not release a task. Its person can run `afterchat task release "
                f"{tasks[0].ref}`, or allow it with `afterchat agent grant {caller.actor} --dispatch`."
            )
        if may.is_person:
            may.require_person(f"let a dispatcher run {named}")
        judge = releases.Judge(may, [task.pk for task in tasks])
        if later := _changed_since(judge, tasks, args.through):
            raise Conflict(
                f"Nothing was released: {later} after you looked. Read what has changed, and release it again."
            )
        for task in tasks:
            write.event("task_released", task.ref, judged_revision=task.revision)
        return Release(tasks=_described(judge, tasks), changes=[], through=write.head.number, applied=True)


def tell_if_unreleased(write: Write, may: Rights, tasks: Sequence[Record]) -> None:
    reasons = releases.unreleased(may, [task for task in tasks if task.is_open])
    held = [task for task in tasks if task.pk in reasons]
    if not held:
        return
    named = some_of([task.ref for task in held], _MOST_NAMED)
    command = f"`afterchat task release {held[0].ref if len(held) == 1 else 'REF'}`"
    if releases.may_release(may):
        how = PerFace(f"with {command}", web="on its page")
        write.notices.append(
            say("No dispatcher takes {} ({}) until it is released, {}.", named, reasons[held[0].pk], how)
        )
    else:
        write.notices.append(
            f"No dispatcher takes {named} until your person releases the work ({command}) or trusts what "
            f"you write (`afterchat agent grant {may.caller.actor} --dispatch`)."
        )


def _with_subtasks(may: Rights, refs: Sequence[str]) -> list[Record]:
    named = [lookup.task_to_write(may, ref) for ref in refs]
    for task in named:
        if not task.is_open:
            raise Refused(f"{task.ref} is {task.status}, so there is nothing to run. Reopen it first.")
    below = [pk for _, pk in engine.links_from([task.pk for task in named], "parent", backwards=True)]
    subtasks = Record.objects.live().brief().filter(pk__in=engine.ids(below), status__in=OPEN_STATUSES).order_by("pk")
    return list(dict.fromkeys([*named, *(one for one in subtasks if may.writes(one.project_id))]))


def _changed_since(judge: releases.Judge, tasks: Sequence[Record], through: int | None) -> str | None:
    if through is None:
        return None
    for task in tasks:
        for pk, change in judge.since_release(task.pk):
            if change.number > through:
                return f"{judge.pasts[pk].ref} was {change.words}"
    return None


def _described(judge: releases.Judge, tasks: Sequence[Record]) -> list[ReleasedTask]:
    stopped = _stopped_unfinished([task.ref for task in tasks])
    return [
        ReleasedTask(
            ref=task.ref,
            title=task.title,
            status=task.status,
            unreleased=judge.reason(task.pk) or None,
            is_retry=task.ref in stopped,
        )
        for task in tasks
    ]


def _stopped_unfinished(refs: list[str]) -> set[str]:
    last_stops: dict[str, str | None] = {}
    for batch in batched(refs, _REFS_AT_ONCE):
        numbers = Event.objects.filter(ref__in=batch).values("number")
        turns = Event.objects.filter(number__in=numbers, kind__in=("task_dispatched", "harness_stopped"))
        last_stops.update(turns.order_by("number").values_list("ref", "facts__stop"))
    return {ref for ref, stop in last_stops.items() if stop and stop not in FINAL}


def _shown(task: Record, changes: Sequence[Change]) -> Iterator[ChangedOrders]:
    """Give each change with its words, whole: what is cut would be released unseen."""
    same_words = defaultdict(list)
    is_new = any(change.place == "revision" and change.at == 1 for change in changes)
    for change in changes:
        # All of a new task is shown, so how it was moved about says nothing more.
        if is_new and not change.place:
            continue
        same_words[change.place, 0 if change.place == "revision" else change.at].append(change)
    for (place, at), alike in same_words.items():
        words = ", ".join(dict.fromkeys(change.words for change in alike))
        shown = ChangedOrders(ref=task.ref, change=words, time=alike[-1].time)
        if place == "revision":
            before = revisions.replay(task, alike[0].at)[0] if alike[0].at > 1 else {}
            shown.is_new = not before
            shown.diff = revisions.diff(before, {name: getattr(task, name) for name in orders.FIELDS})
        elif place == "entry":
            shown.ref, shown.text = f"{task.ref}.{at}", task.entries.get(number=at).text
        elif place == "note":
            note = Record.objects.get(pk=at)
            asked = [f"To: {one.target.title}" for one in note.links_out.filter(relation="supersedes")[:1]]
            shown.text = "\n".join([*asked, note.written()])
        yield shown
