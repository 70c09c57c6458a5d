"""What a dispatcher may take, and why it may not take the rest. Its plan, its loop and its account all ask here."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from afterchat.domain import limits, scopes
from afterchat.domain.harness_words import RESUMED_UNASKED, WHY
from afterchat.domain.vocabulary import FINISHED_STATUSES, OPEN_STATUSES, some_of
from afterchat.ops.core.access import Rights
from afterchat.ops.harness import attempts
from afterchat.ops.harness.attempts import LastRun
from afterchat.ops.records import claims, describe, readiness, releases
from afterchat.schemas.dispatch import Queued, Selection, State
from afterchat.schemas.records import Item
from afterchat.store import engine
from afterchat.store.models import Delivery, Event, Record
from afterchat.store.models.records import TEXTS, records_named

_MOST_NAMED = 3
_SETTLED = timedelta(days=1)


def taken_by(project: str, nights: Collection[int], after: int) -> set[str]:
    events = Event.objects.filter(project=project, kind="task_dispatched", number__gt=after)
    return {ref for ref, facts in events.values_list("ref", "facts") if facts["night"] in nights}


def unsettled(project: str, refs: set[str]) -> set[str]:
    """Leave out the tasks that were closed long ago and have nothing to land. A dispatcher may run for months."""
    unmerged = Delivery.objects.filter(project=project, state="unmerged").values("task")
    closed = Record.objects.filter(project=project, type="task", status__in=("done", "dropped"))
    settled = closed.filter(updated_at__lt=timezone.now() - _SETTLED).exclude(pk__in=unmerged)
    return refs.difference(settled.values_list("ref", flat=True))


def not_routed(selection: Selection, task: Record) -> str:
    if task.assignee and task.assignee not in selection.assignees:
        return f"it is assigned to {task.assignee}, and no --for names a role for that"
    if not (task.assignee or selection.takes_unassigned):
        return "it has no assignee, and there is no --builder"
    return ""


class Queue:
    """The tasks that a selection covers, with `taken`, which are those that its night has dispatched."""

    def __init__(self, may: Rights, selection: Selection, night: int | None, taken: Collection[str]) -> None:
        self.may, self.selection, self.night = may, selection, night
        self.taken = set(records_named(taken).values())
        named = list(records_named(selection.refs).values())
        self.named = {*named, *(one for _, one in engine.links_from(named, "parent", backwards=True))}
        self.ours = Record.objects.live().defer(*TEXTS).filter(project=selection.project, type="task")

    def all(self) -> list[Queued]:
        found = list(self.ours.among(Q(pk__in=engine.ids({*self.named, *self.taken}))).defer(*TEXTS))
        if self.selection.ready:
            routed = Q() if self.selection.takes_unassigned else ~Q(assignee="")
            found += self.ours.filter(routed, status__in=(*readiness.STARTABLE, "review"))
        tasks = sorted(set(found), key=lambda task: (task.rank, task.position, task.pk))
        return [one for one in self.of(tasks) if one.is_of_the_night or one.state != "review"]

    def of(self, tasks: list[Record]) -> list[Queued]:
        # Runs on tasks outside the selection hold scopes and subtasks too.
        started = Event.objects.filter(project=self.selection.project, kind="harness_started").values("ref")
        others = self.ours.filter(status__in=OPEN_STATUSES).among(Q(ref__in=started)).defer(*TEXTS)
        everyone = list({*tasks, *others})
        self.runs = attempts.of(self.selection.project, everyone)
        self.within = {
            part.pk: run
            for run in self.runs.values()
            if self._is_running(run) or (run.night and not run.is_over) or "part_of" in run.start.facts
            for part in run.subtasks
        }
        self.busy_scopes = self._busy_scopes(everyone)
        self.unreleased = self._unreleased([task for task in tasks if task.is_open])
        return [self._queued(task, Item(**fields)) for task, fields in describe.items(self.may, tasks)]

    def _unreleased(self, tasks: list[Record]) -> dict[int, str]:
        families = {}
        for task in tasks:
            run = self.runs.get(task.pk)
            # A run that has planned builds its subtasks too.
            families[task.pk] = [task, *(one for one in run.subtasks if one.is_open)] if run and run.night else [task]
        found = releases.unreleased(self.may, [one for family in families.values() for one in family])
        reasons = {}
        for pk, family in families.items():
            if first := next((one for one in family if one.pk in found), None):
                said = releases.sentence("it" if first.pk == pk else first.ref, found[first.pk])
                reasons[pk] = f"{said}, and needs `afterchat task release {first.ref}`"
        return reasons

    def _busy_scopes(self, tasks: list[Record]) -> dict[str, list[str]]:
        running = [task for task in tasks if task.pk in self.runs and self._is_running(self.runs[task.pk])]
        found = {task.ref: _scope(task) for task in running}
        for run in claims.unended(self.may).filter(task__project=self.selection.project):
            last = self.runs.get(run.task_id)
            # A run that was killed has left its builder's claim behind.
            if claims.is_live(run) and not (last and last.stopped and run.actor_id in last.agents):
                found[run.task.ref] = run.scope
        return {ref: scope for ref, scope in found.items() if scope}

    def _is_running(self, run: LastRun) -> bool:
        if run.night:
            return not run.stopped
        # One that was started by hand waits out a limit in its own process.
        heard_at = attempts.limited_until(run.last) or run.last.time
        return run.stopped in (None, "limit") and heard_at > timezone.now() - timedelta(seconds=limits.SILENT_RUN_S)

    def _is_retried(self, task: Record, run: LastRun) -> bool:
        is_named_anew = task.pk in self.named and (self.night is None or self.night > run.last.number)
        return is_named_anew or run.asked_again_at > run.last.number

    def _queued(self, task: Record, item: Item) -> Queued:
        run = self.runs.get(task.pk)
        resumes = bool(run and run.night and not run.is_over)
        scope = task.scope or (item.run.scope if item.run else [])
        state, why = self._of_a_run(task, item, run) if run else ("ready", "")
        if state == "ready":
            state, why = self._of_a_task(task, item, run if resumes else None, scope)
        return Queued(
            task=item,
            state=state,
            why=why,
            is_routed=not not_routed(self.selection, task),
            needs_release=state in ("waits", "parked")
            and not not_routed(self.selection, task)
            and task.pk in self.unreleased,
            after=self._after(task, item) if state == "waits" else [],
            scope=scope,
            attempt=run.described(is_retried=self._is_retried(task, run)) if run else None,
            runs=[one.number for one in run.events if one.kind == "harness_started"] if run else [],
            resumes=resumes,
            is_of_the_night=task.pk in self.named or task.pk in self.taken,
        )

    def _of_a_run(self, task: Record, item: Item, run: LastRun) -> tuple[State, str]:
        """Say whether the task's last run keeps it from being taken. If it does not, the state is `ready`."""
        is_retried = self._is_retried(task, run)
        if "part_of" in run.start.facts:
            return "waits", f"it is a copy for comparison {run.start.facts['part_of']}"
        if self._is_running(run):
            # Its machine may be gone for good, and then nothing else would free the task.
            is_silent = run.last.time < timezone.now() - timedelta(seconds=limits.SILENT_RUN_S)
            is_held = item.run and item.run.state == "live"
            return ("ready", "") if is_silent and is_retried and not is_held else ("running", "")
        if task.status == "dropped":
            return "closed", ""
        if not run.night:
            is_stopped = run.stopped == "stopped" and task.is_open and not is_retried
            return ("parked", WHY["stopped"]) if is_stopped else ("ready", "")
        if run.is_over:
            sent_back = 0 if task.status in FINISHED_STATUSES or is_retried else run.sent_back_after(run.asked_again_at)
            if sent_back >= limits.LANDING_TRIES:
                return "parked", f"its landing was refused {sent_back} times"
            return "ready", ""
        if task.status == "done" and run.stopped not in RESUMED_UNASKED:
            return "done", ""
        return self._of_a_stop(task, run, is_retried=is_retried)

    def _of_a_stop(self, task: Record, run: LastRun, *, is_retried: bool) -> tuple[State, str]:
        if run.stopped == "person" and (asked := self._questions([task, *run.subtasks])):
            return "parked", f"it waits for an answer to {asked}"
        if attempts.is_asked_to_stop(run.start.number, run.events):
            return "parked", WHY["stopped"]
        if is_retried or run.stopped == "unreleased" or (run.stopped == "person" and not run.has_stood_still):
            return "ready", ""
        if run.stopped == "killed" and run.kills_in_a_row >= limits.KILLS_IN_A_ROW:
            return "parked", f"its process was killed {run.kills_in_a_row} times in one step"
        if run.stopped in RESUMED_UNASKED:
            return "ready", ""
        return "parked", run.detail or _why(run)

    def _questions(self, tasks: list[Record]) -> str:
        asked = [one for task in tasks for one in claims.open_questions(task).only("ref", "project", "title")]
        named = [f"{one.ref} ({one.title[:100]})" for one in asked if self.may.reads(one.project_id)]
        return some_of(named, _MOST_NAMED) or ("a question that you cannot read" if asked else "")

    def _of_a_task(self, task: Record, item: Item, run: LastRun | None, scope: list[str]) -> tuple[State, str]:
        """Say whether the task itself can be taken. `run` is the one that would go on."""
        if task.status == "dropped":
            return "closed", ""
        if task.status in FINISHED_STATUSES and not run:
            return ("done" if task.status == "done" else "review"), ""
        if why := not_routed(self.selection, task) or self.unreleased.get(task.pk) or self._not_free(task, item, run):
            return ("parked" if run else "waits"), why
        for ref, theirs in self.busy_scopes.items():
            if ref != task.ref and scopes.overlap(scope, theirs):
                return "waits", f"its scope overlaps that of {ref}, which is being worked on"
        return "ready", ""

    def _after(self, task: Record, item: Item) -> list[str]:
        """Name the tasks whose closing would let this one be taken."""
        if not_routed(self.selection, task) or task.pk in self.unreleased or item.not_ready != "; ".join(item.waits):
            return []
        return readiness.only_waits_on(self.may, task)

    def _not_free(self, task: Record, item: Item, run: LastRun | None) -> str:
        if whole := self.within.get(task.pk):
            return f"it is part of run {whole.start.number}, on {whole.start.ref}"
        if not run:
            return item.not_ready or ""
        if item.run and item.run.state == "live" and item.run.actor not in run.agents:
            return f"{item.run.actor} holds it"
        if task.status == "backlog":
            return "its status is backlog"
        # The run itself builds the subtasks that it has planned.
        return "; ".join(one for one in item.waits if not (run.has_planned and "open subtask" in one))


def _why(run: LastRun) -> str:
    return next(words for why, words in WHY.items() if why == run.stopped)


def _scope(task: Record) -> list[str]:
    last = claims.last_run(task)
    return list(task.scope or (last.scope if last else []))
