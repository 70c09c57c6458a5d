"""The tasks that no dispatcher takes until a person releases them: those that are parked, and those with new orders."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Q

from afterchat.domain import limits
from afterchat.ops.core import event_queries, sound_events
from afterchat.ops.core.access import Rights
from afterchat.ops.harness import nights, queue
from afterchat.ops.records import claims, readiness, releases
from afterchat.schemas.dispatch import Queued
from afterchat.store import engine
from afterchat.store.models import Event, Record
from afterchat.store.models.records import ASSIGNED, TEXTS, RecordQuerySet, records_named

_STARTABLE = Q(status__in=readiness.STARTABLE)


class Stall(NamedTuple):
    task: Record
    why: str
    # The run that has stopped, if the task is parked.
    run: int | None = None


def needs_release(one: Queued) -> bool:
    """Whether only a release lets a dispatcher take the task, or try it again."""
    has_failed = one.state == "parked" and one.is_routed and one.attempt and one.attempt.stopped != "person"
    return one.needs_release or bool(has_failed and not one.task.waits)


def in_projects(may: Rights, keys: Collection[str], only: Record | None = None) -> tuple[list[Stall], list[int]]:
    """Find the stalled tasks, or judge `only` that one. A project that has never had a dispatcher has none.

    Also gives the damaged events that keep a project's tasks from being judged.
    """
    starts = Event.objects.filter(kind="dispatch_started", project__in=keys)
    found = []
    damaged = []
    for project in sorted(starts.order_by().values_list("project", flat=True).distinct()):
        if only and only.project_id != project:
            continue
        try:
            found += _in_project(may, project, only)
        except Exception as error:  # noqa: BLE001
            damaged.append(sound_events.to_blame(error, event_queries.visible(may).filter(project=project)))
    return found, damaged


def _in_project(may: Rights, project: str, only: Record | None) -> list[Stall]:
    starts = Event.objects.filter(kind="dispatch_started", project=project)
    latest = list(starts.order_by("-number")[: limits.WAITING_NIGHTS])
    tasks = Record.objects.live().filter(project=project, type="task")
    if only:
        tasks = tasks.filter(pk=only.pk)
    dispatched = event_queries.visible(may).filter(project=project, kind="task_dispatched").values("ref")
    begun = list(tasks.filter(_STARTABLE).among(Q(ref__in=dispatched)).defer(*TEXTS))
    begun.sort(key=_in_queue_order)
    others = tasks.exclude(pk__in=engine.ids([task.pk for task in begun]))
    return _parked(may, latest[0], begun) + _unreleased(may, latest, others)


def _parked(may: Rights, night: Event, tasks: list[Record]) -> list[Stall]:
    if not tasks:
        return []
    # An earlier night may have had other roles, and the task is no less parked for that.
    roles = {"takes_unassigned": True, "assignees": [task.assignee for task in tasks]}
    selection = nights.selection_of(night).model_copy(update=roles)
    by_ref = {task.ref: task for task in tasks}
    return [
        Stall(by_ref[one.task.ref], one.why, one.attempt.run if one.attempt and one.state == "parked" else None)
        for one in queue.Queue(may, selection, night.number, ()).of(tasks)
        if needs_release(one) and not (one.task.run and one.task.run.state == "live")
    ]


def _unreleased(may: Rights, starts: list[Event], tasks: RecordQuerySet) -> list[Stall]:
    offered = {task for start in starts for task in _offered_to(start, tasks)}
    # Every page counts these, and judging a task reads all of its events.
    first = sorted(offered, key=_in_queue_order)[: limits.WAITING_RELEASES]
    reasons = releases.unreleased(may, first)
    if not reasons:
        return []
    held = {run.task_id for run in claims.unended(may) if claims.is_live(run)}
    return [
        Stall(task, releases.sentence("it", reasons[task.pk]))
        for task in first
        if task.pk in reasons and task.pk not in held
    ]


def _in_queue_order(task: Record) -> tuple[float, ...]:
    return task.rank, task.position, task.pk


def _offered_to(start: Event, tasks: RecordQuerySet) -> list[Record]:
    """Give the tasks that this night's dispatcher has been told to take, and has a role for."""
    selection = nights.selection_of(start)
    routed = ASSIGNED & Q(assignee__in=selection.assignees)
    if selection.takes_unassigned:
        turn = nights.last_turn(start)
        # What agents have filed since the night ended was not handed to anybody.
        in_time = Q(created_at__lte=turn.time) if turn.kind == "dispatch_stopped" else Q()
        routed |= Q(assignee="") & in_time
    tasks = tasks.filter(routed)
    found: list[Record] = []
    if named := list(records_named(selection.refs).values()):
        subtasks = [one for _, one in engine.links_from(named, "parent", backwards=True)]
        found += tasks.filter(_STARTABLE).among(Q(pk__in=engine.ids([*named, *subtasks]))).defer(*TEXTS)
    if selection.ready:
        # One status at a time, since the index orders only one.
        for status in readiness.STARTABLE:
            in_order = tasks.filter(status=status).defer(*TEXTS).order_by("rank", "position")
            found += in_order[: limits.WAITING_RELEASES]
    return found
