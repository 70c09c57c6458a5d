"""The code that finished tasks have delivered, and whether it is in the main branch."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from typing import Any, cast

from django.db.models import Exists, OuterRef, Q, QuerySet
from pydantic import TypeAdapter

from afterchat.domain.evidence import Evidence
from afterchat.domain.landing import CAUSES, Delivered, Landing, State, Work
from afterchat.domain.vocabulary import FINISHED_STATUSES, OPEN_STATUSES
from afterchat.ops.core import sound_events
from afterchat.ops.core.access import Rights
from afterchat.ops.records import diffs
from afterchat.schemas.standing import Merge
from afterchat.store import engine
from afterchat.store.ledger import Write
from afterchat.store.models import Delivery, Event, Record, Run
from afterchat.store.prepared import Prepared

_in_brief = Prepared(lambda ids: Delivery.objects.filter(task__in=ids).defer("paths", "work"))
WITHOUT_CODE = ("no_change", "no_code")
_MOST_OTHERS = 100
# A parent's state is the first of these that one of its subtasks has.
_WORST_FIRST = ("reverted", "unmerged", "unknown", "merged")


def described(may: Rights, tasks: Sequence[Record], runs: dict[int, Run]) -> dict[int, Merge]:
    """Say how each finished task stands to the main branch. One that has no code to merge is left out."""
    finished = [task for task in tasks if task.status in FINISHED_STATUSES and not task.deleted_at]
    has_no_code = {pk for pk, run in runs.items() if run.proof in WITHOUT_CODE}
    found = {task.pk: Merge(state="unknown") for task in finished if task.pk not in has_no_code}
    for one in _in_brief([task.pk for task in finished]):
        # A branch's name tells of the repository's project, from which the task may have moved.
        if may.reads(one.project):
            named = {name: getattr(one, name) or None for name in ("main", "commit", "branch", "head")}
            state = "unmerged" if one.state == "reverted" else one.state
            found[one.pk] = Merge(
                state=state,
                is_pushed=one.is_pushed,
                reverted=one.state == "reverted",
                is_of_subtasks=one.is_of_subtasks,
                **named,
            )
    return found


def landing_of(delivery: Delivery) -> Landing:
    return Landing(cast(State, delivery.state), delivery.main, delivery.commit or None)


@cache
def _works() -> TypeAdapter[Work]:
    return TypeAdapter(Work)


def delivered(delivery: Delivery, ref: str) -> Delivered:
    work = _works().validate_python(delivery.work)
    return Delivered(task=ref, event=delivery.event, work=work, landing=landing_of(delivery))


def below(tasks: Sequence[int]) -> QuerySet[Delivery]:
    """Select what the finished subtasks of these have delivered, on any level."""
    subtasks = {subtask for _, subtask in engine.links_from(tasks, "parent", backwards=True)}
    return (
        standing().filter(task__in=engine.ids(subtasks), is_of_subtasks=False) if subtasks else Delivery.objects.none()
    )


def standing() -> QuerySet[Delivery]:
    return Delivery.objects.filter(task__status__in=FINISHED_STATUSES, task__deleted_at=None)


def head_of(task: Record) -> str | None:
    found = Delivery.objects.filter(task=task, project=task.project_id, is_of_subtasks=False)
    return found.values_list("head", flat=True).first() or None


def other_heads(task: Record) -> list[str]:
    """Give the commits at which the project's other tasks were lately finished. Merging one is not this task's work."""
    others = Delivery.objects.filter(project=task.project_id, is_of_subtasks=False, task__deleted_at=None)
    others = others.exclude(task=task).exclude(head="")
    return list(dict.fromkeys(others.order_by("-event").values_list("head", flat=True)[:_MOST_OTHERS]))


def unreviewed_checks(task: Record) -> dict[str, tuple[str, str]]:
    """Give other tasks' changes of the check that no review has passed. Work on top of one is held to the old check."""
    runs = Run.objects.filter(proof="check_changed", task__project=task.project_id).exclude(task=task)
    bases = runs.exclude(task__status="done").order_by("pk").values_list("base", flat=True)
    return {path: (was, now) for base in bases for path, (was, now) in (base or {}).get("check", {}).items()}


def record(write: Write, task: Record, event: int, evidence: Evidence | None) -> None:
    """Keep the code of a finish, in place of any earlier one's."""
    facts = write.caller.checkout and write.caller.checkout.facts
    made = Delivery(task=task, project=task.project_id, event=event, state="unknown")
    if facts:
        made.branch, made.head = facts.branch or "", facts.head or ""
    landing: Landing | None
    if evidence and evidence.work:
        made.work, made.paths = asdict(evidence.work), list(evidence.work.files)
        landing = evidence.landing or Landing("unknown")
    else:
        made.is_of_subtasks = True
        landing = of_subtasks(task)
    Delivery.objects.filter(task=task).delete()
    if landing:
        made.save(force_insert=True)
        if made.work and evidence and evidence.diff:
            diffs.keep(made, evidence.diff)
        _save(write, made, landing)
    update_parents(write, task)


def drop_unless_here(write: Write, task: Record) -> None:
    """After a finish with no code of its own. An earlier finish's is still the task's only at that same commit."""
    facts = write.caller.checkout and write.caller.checkout.facts
    earlier = Delivery.objects.filter(task=task).first()
    if earlier and not (facts and facts.head == earlier.head and earlier.work and earlier.work["is_committed"]):
        earlier.delete()
    update_parents(write, task)


def move(write: Write, delivery: Delivery, landing: Landing) -> list[str]:
    """Save how it now stands, and let the parents that have no code of their own follow. Returns the tasks' refs."""
    return [delivery.task.ref, *update_parents(write, delivery.task)] if _save(write, delivery, landing) else []


def update_parents(write: Write, task: Record) -> list[str]:
    above = [parent for _, parent in engine.links_from([task.pk], "parent")]
    parents = Delivery.objects.filter(task__in=engine.ids(above), is_of_subtasks=True) if above else ()
    return [one.task.ref for one in parents if _save(write, one, of_subtasks(one.task) or Landing("unknown"))]


def of_subtasks(task: Record) -> Landing | None:
    """Say how the code of its finished subtasks stands, on all levels. None if none of them has any."""
    links = engine.links_from([task.pk], "parent", backwards=True)
    subtasks = Record.objects.live().filter(pk__in=engine.ids(subtask for _, subtask in links))
    finished = subtasks.filter(status__in=FINISHED_STATUSES)
    has_no_code = Run.objects.filter(task=OuterRef("pk"), is_last=True, proof__in=WITHOUT_CODE)
    # Another project's code is in another repository, whose branches and commits are not this one's to tell.
    unknown = finished.exclude(delivery__project=task.project_id).exclude(Q(Exists(has_no_code), delivery=None))
    ours = Delivery.objects.filter(task__in=finished, project=task.project_id, is_of_subtasks=False)
    found = [landing_of(one) for one in ours.defer("paths", "work").order_by("-event")]
    if unknown.exists():
        found.append(Landing("unknown"))
    if subtasks.filter(status__in=OPEN_STATUSES, runs__sent_back__in=CAUSES, delivery__state="unmerged").exists():
        found.append(Landing("unmerged"))
    worst = min(found, key=lambda one: _WORST_FIRST.index(one.state), default=None)
    if not worst or worst.state != "merged":
        return worst
    landings = Event.objects.filter(ref__in=ours.values("task__ref"), kind="task_merged")
    last = next(iter(sound_events.among(landings.order_by("-number")[:1])), None)
    return replace(worst, commit=last.facts["commit"] if last else worst.commit)


def _save(write: Write, delivery: Delivery, landing: Landing) -> bool:
    was = landing_of(delivery)
    if landing == was or (landing.state in ("merged", "reverted") and not landing.commit):
        return False
    facts: dict[str, Any] = {"commit": landing.commit} if landing.commit else {}
    strings: dict[str, object] = {"main": landing.main}
    if landing.state == "merged":
        facts |= {"imported": True} if delivery.is_backfilled else {}
        write.event("task_merged", delivery.task.ref, strings=strings, **facts)
    elif landing.state == "reverted":
        write.event("task_unmerged", delivery.task.ref, strings=strings, reverted=True, **facts)
    elif was.state == "merged":
        write.event("task_unmerged", delivery.task.ref, strings=strings)
    delivery.state, delivery.main, delivery.commit = landing.state, landing.main, landing.commit or ""
    delivery.is_backfilled = False
    delivery.save(update_fields=["state", "main", "commit", "is_backfilled"])
    return True
