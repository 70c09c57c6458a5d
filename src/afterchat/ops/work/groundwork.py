"""The work that a task builds on, and the work on it that lies in other worktrees."""

from collections.abc import Iterator

from afterchat.ops.core import event_lines, event_queries
from afterchat.ops.core.access import Rights
from afterchat.ops.records import claims, deliveries, describe, stories
from afterchat.ops.work import bases
from afterchat.schemas.runs import LeftBehind
from afterchat.schemas.work import BuiltOn
from afterchat.store import engine
from afterchat.store.models import Link, Record, Run

_MOST_BUILT_ON = 30
_MOST_LEFT_BEHIND = 5


def built_on(may: Rights, task: Record, most: int | None = _MOST_BUILT_ON) -> tuple[list[BuiltOn], int]:
    """List the task's blockers and its ancestors', and the subtasks that hold their code or its own.

    Also count those that are left out.
    """
    family = [task.pk, *(parent for _, parent in engine.links_from([task.pk], "parent"))]
    waits = Link.objects.filter(may.visible("target__project"), relation="blocked_by", target__deleted_at=None)
    links = waits.filter(source__in=engine.ids(family)).exclude(target=task).order_by("pk")
    blockers = [
        target for _, target in sorted(links.values_list("source", "target"), key=lambda row: row[0] != task.pk)
    ]
    parts = deliveries.below([task.pk, *blockers]).filter(may.visible("task__project")).exclude(task=task)
    # What is not merged matters most.
    subtasks = [pk for _, pk in sorted((state == "merged", pk) for state, pk in parts.values_list("state", "pk"))]
    wanted = list(dict.fromkeys([*blockers, *subtasks]))
    described = describe.items(may, describe.in_brief(wanted[:most]))
    stories.add(may, described)
    reasons = dict(Record.objects.filter(pk__in=blockers[:most], status="dropped").values_list("pk", "reason"))
    code = deliveries.standing().filter(may.visible(), is_of_subtasks=False).in_bulk(wanted[:most])
    found = []
    for record, item in described:
        found.append(one := BuiltOn(**item, is_blocker=record.pk in blockers, reason=reasons.get(record.pk, "")))
        if (delivery := code.get(record.pk)) and delivery.project == may.folder_project:
            one.delivered = deliveries.delivered(delivery, record.ref)
            one.is_committed = one.delivered.work.is_committed
    return found, len(wanted) - len(found)


def left_behind(may: Rights, task: Record, last: Run | None) -> Iterator[LeftBehind]:
    """Yield the latest earlier run of this work in each other worktree."""
    if not (last and bases.carried(last)):
        return
    seen: set[tuple[str, str]] = set()
    for run in bases.earlier_runs(last):
        place = (run.machine, run.worktree)
        is_new = run.worktree and place not in seen and len(seen) < _MOST_LEFT_BEHIND
        seen.add(place)
        if is_new and not claims.is_here(run, may.caller):
            changed, count = _last_known(may, task, run)
            yield LeftBehind(run=claims.described(run, task.ref), changed=changed, changed_count=count)


def _last_known(may: Rights, task: Record, run: Run) -> tuple[list[str], int]:
    own = event_queries.on(task).filter(actor=run.actor_id, time__range=(run.started_at, run.seen_at))
    event = own.exclude(git=None).order_by("-number").first()
    git = event and event_lines.git_of(may, event)
    return (git.changed, git.changed_count) if git else ([], 0)
