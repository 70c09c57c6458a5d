"""Giving a task's decisions the paths of its changes, so that they come up when somebody touches that code."""

from django.db.models import Q

from afterchat.domain import decision_paths
from afterchat.ops.core import event_queries
from afterchat.ops.core.access import Rights
from afterchat.ops.records import claims, placements
from afterchat.store.ledger import Write
from afterchat.store.models import Placement, Record, Run
from afterchat.store.models.records import is_superseded

# The digest of a path at which there is no file.
_GONE = "none"
_STEPS = ("decision", "handover", "task_finished")


def place_new(write: Write, may: Rights, task: Record, note: Record) -> None:
    run = claims.last_run(task)
    if run and not run.ending and claims.is_here(run, write.caller):
        _place(write, may, note, _changed(write, run))


def place_all(write: Write, may: Rights, task: Record, run: Run) -> None:
    """As a run ends, bring its decisions up to date. Its own later edits must not mark them as outdated."""
    if not (changed := _changed(write, run)):
        return
    events = event_queries.on(task)
    is_ours = Q(ref__in=events.filter(kind="decision").values("target")) | Q(created_at__gte=run.began_at)
    notes = claims.linked_notes(task).filter(is_ours, ~is_superseded(), kind="decision", project=task.project_id)
    for note in notes:
        namings = event_queries.on(note).filter(kind="paths_named")
        # All events of one write have one time. Paths that were named at another time were typed, or were cleared.
        is_typed = namings.exclude(time__in=events.filter(kind__in=_STEPS).values("time")).exists()
        is_of_earlier_work = namings.filter(time__lt=run.began_at).exists()
        if not (is_typed or is_of_earlier_work):
            _place(write, may, note, changed)


def _changed(write: Write, run: Run) -> list[str]:
    evidence = write.caller.evidence
    if not (evidence and evidence.run_id == run.pk and run.base and evidence.descends):
        return []
    return list(evidence.changed)


def _place(write: Write, may: Rights, note: Record, changed: list[str]) -> None:
    chosen = decision_paths.chosen(changed, note.written())
    paths = [path for path in chosen if write.caller.code.get(path) != _GONE]
    before = Placement.objects.filter(record=note).values_list("paths", flat=True).first()
    placements.set_paths(write, may, note, paths if paths and paths != before else None)
