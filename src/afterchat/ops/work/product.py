"""What a run has to show for itself: changed files, notes or stored files, or finished subtasks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from afterchat.domain import refs
from afterchat.domain.evidence import Evidence
from afterchat.domain.landing import Landing
from afterchat.domain.vocabulary import FINISHED_STATUSES
from afterchat.messages import Arg, Op, PerFace, say
from afterchat.ops.core import event_queries, filters
from afterchat.ops.core.access import Rights
from afterchat.ops.records import deliveries, describe, readiness
from afterchat.ops.work.checks import fails, named, passes, unchecked
from afterchat.schemas.work import Check
from afterchat.store import engine
from afterchat.store.models import Delivery, Event, Record, Run
from afterchat.store.models.records import records_named
from afterchat.text.plurals import counted

_WRITING = ("note_created", "note_updated", "file_created", "decision")
_MOST_RECORDS = 100


@dataclass(frozen=True)
class Product:
    # None where there is no checkout to tell.
    files: int | None
    records: list[str]
    subtasks: list[str]
    # What the workers have written meanwhile that is neither linked to the task nor named in the summary.
    unlinked: list[str]
    # How the code of its subtasks stands. None if they have none.
    of_subtasks: Landing | None = None
    # The tasks that others have finished meanwhile in the same worktree, if those have all these same changes.
    same_as: Sequence[str] = ()

    @property
    def is_records(self) -> bool:
        return self.files == 0 and not self.of_subtasks and bool(self.records or self.subtasks)


def of(may: Rights, task: Record, run: Run, evidence: Evidence | None, summary: str) -> Product:
    if evidence and evidence.changed:
        return Product(len(evidence.changed), [], [], [], same_as=_finished_with_the_same(may, task, run, evidence))
    subtasks = Record.objects.live().filter(links_out__relation="parent", links_out__target=task)
    finished = subtasks.filter(may.visible(), status__in=FINISHED_STATUSES).order_by("pk").values_list("ref", flat=True)
    written = _written(may, task, run).order_by("pk").values_list("ref", flat=True)
    # Every run is asked to log its decisions, so one of those is the product only if the summary says so.
    logged = event_queries.on(task).filter(kind="decision").values("target")
    is_linked = filters.linked_to(task) & ~Q(ref__in=logged)
    linked = set(written.filter(is_linked | Q(ref__in=sorted(refs.mentioned(summary))[:_MOST_RECORDS])))
    return Product(
        files=0 if evidence else None,
        records=[ref for ref in written if ref in linked][:_MOST_RECORDS],
        subtasks=list(finished),
        of_subtasks=deliveries.of_subtasks(task) if finished else None,
        unlinked=[ref for ref in written if ref not in linked],
    )


def _finished_with_the_same(may: Rights, task: Record, run: Run, evidence: Evidence) -> list[str]:
    start = event_queries.on(task).filter(kind="task_started", time=run.began_at).values("number")[:1]
    others = Run.objects.filter(task=OuterRef("task"), is_last=True, worktree=run.worktree).exclude(actor=run.actor)
    since = Delivery.objects.filter(Exists(others), project=task.project_id, event__gt=start, is_of_subtasks=False)
    ours = {(path, one.after) for path, one in evidence.work.files.items()} if evidence.work else set()
    found = []
    for ref, work in since.filter(may.visible("task__project")).values_list("task__ref", "work") if ours else ():
        theirs = {(path, one["after"]) for path, one in work["files"].items()} if work else set()
        if ours & theirs:
            found.append(ref)
            ours -= theirs
    return [] if ours else found


def _written(may: Rights, task: Record, run: Run) -> QuerySet[Record]:
    """Select the notes and files that those who worked on the task have written since the work began."""
    starts = event_queries.on(task).filter(kind="task_started", time=run.began_at)
    workers = {may.caller.actor, *task.runs.filter(began_at=run.began_at).values_list("actor", flat=True)}
    since = starts.values_list("number", flat=True).first() or 0
    events = Event.objects.filter(actor__in=workers, kind__in=_WRITING, number__gt=since)
    written = records_named(target or ref for ref, target in events.values_list("ref", "target"))
    found = Record.objects.live().filter(may.visible(), pk__in=engine.ids(written.values()))
    # Neither a question nor the output of the verify command is a result.
    return found.exclude(kind="question").exclude(file__source="command")


def check(task: Record, product: Product) -> Check:
    if product.same_as:
        same = f"all that has changed was finished as {named(product.same_as)}, so nothing shows work on this task"
        return fails("changes", f"{same}.") if task.project.require_proof else unchecked("changes", same)
    if product.files:
        return passes("changes", f"{counted(product.files, 'file')} changed")
    if product.subtasks:
        return passes("changes", f"its work is that of its subtasks, {named(product.subtasks)}")
    if product.files is None:
        return unchecked("changes", "there is no checkout here to tell what has changed")
    if product.records:
        return passes("changes", f"no file has changed, and the result is {named(product.records)}")
    no_change = PerFace("finish with outcome no_change", cli="run `afterchat finish no_change`")
    fault = say("nothing has changed since it was started. If no change was needed, {} and say why.", no_change)
    if product.unlinked:
        advice = say("If {} is the task's result, name that in {}.", named(product.unlinked), Arg("summary"))
    else:
        advice = say("If the result is a note or a file, save that ({}) and link it to the task.", Op("create_note"))
    return fails("changes", say("{} {}", fault, advice))


def subtask_checks(may: Rights, task: Record, evidence: Evidence | None) -> Iterator[Check]:
    # Those that wait for review do not hold up a parent that will wait with them.
    if left := open_subtasks(may, task, but_in_review=describe.policy(task.project, task).require_review):
        yield fails("subtasks", f"still open: {left}. Finish or drop them first, or finish with outcome partial.")
    elif evidence and evidence.lacks and evidence.verification:
        lacks = f"this checkout lacks the code of {named(evidence.lacks)}, so the verify command proves nothing of it"
        yield (
            fails("subtasks", f"{lacks}. Merge that here first.")
            if task.project.require_proof
            else unchecked("subtasks", lacks)
        )


def open_subtasks(may: Rights, task: Record, *, but_in_review: bool) -> str:
    found = [
        one.ref for one in readiness.open_subtasks([task.pk])[task.pk] if not (but_in_review and one.status == "review")
    ]
    if not found:
        return ""
    return named([ref for ref in found if may.reads(ref.partition("-")[0])]) or "one that you cannot read"
