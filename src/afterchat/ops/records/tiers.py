"""Which tier a record is in. It is computed when asked, so nothing has to run for a record to age."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from afterchat.domain import limits
from afterchat.domain.tiers import Tier
from afterchat.domain.vocabulary import CLOSED_STATUSES, OPEN_STATUSES, STARTED_STATUSES
from afterchat.ops.core.access import Rights
from afterchat.ops.records import readiness
from afterchat.schemas.records import CodeOut
from afterchat.store.models import Link, Placement, Project, Record
from afterchat.store.models.records import is_superseded, live_replacements
from afterchat.store.prepared import Prepared
from afterchat.text.plurals import counted

_MOST_NAMED = 5
# A placement with no paths has no other use for its time, so there it says which state of the record was put away.
_RESTING: dict[str, Any] = {"tier": "archive", "paths": []}
_REPLACED = live_replacements().values("target")
_OPEN_SUBTASKS = Link.objects.filter(relation="parent", source__status__in=OPEN_STATUSES, source__deleted_at=None)
_placements = Prepared(lambda ids: Placement.objects.filter(pk__in=ids))


def _links_to_tasks(links: QuerySet[Link], ours: str, theirs: str) -> Prepared[tuple[int, str]]:
    return Prepared(lambda ids: links.filter(**{f"{ours}__in": ids}).order_by("pk").values_list(ours, f"{theirs}__ref"))


_LOOSE_LINKS = [
    ("open subtask", _links_to_tasks(_OPEN_SUBTASKS, "target", "source")),
    ("open question", _links_to_tasks(readiness.to_open_questions("source"), "target", "source")),
    ("open question", _links_to_tasks(readiness.to_open_questions("target"), "source", "target")),
]


def cutoff() -> datetime:
    return timezone.now() - timedelta(days=limits.DESK_DAYS)


def _placed(**which: object) -> Q:
    return Q(pk__in=Placement.objects.filter(**which).values("pk"))


def is_pinned() -> Q:
    return _placed(tier="pinned")


def is_put_away() -> Q:
    return _placed(tier__in=("pinned", "archive"))


def is_resting() -> Q:
    """Select what was imported as history and has not changed since. Its loose ends hold nothing on the desk."""
    return Q(Exists(Placement.objects.filter(pk=OuterRef("pk"), written_at=OuterRef("updated_at"), **_RESTING)))


def put_to_rest(record: Record) -> None:
    Placement.objects.create(record=record, written_at=record.updated_at, **_RESTING)


def has_boxes() -> Q:
    return _placed(boxes__gt=0)


def is_replaced() -> Q:
    return Q(pk__in=_REPLACED)


def is_loose() -> Q:
    """Select the records with loose ends, by subqueries that are each short however large the store is."""
    # Every index of records begins with the project.
    live = Record.objects.live().filter(project__in=Project.objects.values("pk"))
    questions = live.filter(kind="question").exclude(is_superseded()).values("pk")
    open_tasks = live.filter(type="task", status__in=OPEN_STATUSES)
    waiting = Q(pk__in=Link.objects.filter(relation="parent", source__in=open_tasks).values("target"))
    waiting |= Q(pk__in=Link.objects.filter(relation="related", source__in=questions).values("target"))
    waiting |= Q(pk__in=Link.objects.filter(relation="related", target__in=questions).values("source"))
    has_begun = ~Q(status__in=("backlog", "todo"))
    return (has_boxes() | Q(pk__in=questions) | (waiting & Q(type="task"))) & has_begun & ~is_pinned() & ~is_resting()


def is_fresh() -> Q:
    current = Q(type="note") & ~is_replaced() & ~is_put_away()
    return Q(updated_at__gte=cutoff()) & (current | Q(status__in=STARTED_STATUSES) & ~is_resting())


def is_in(tier: Tier) -> Q:
    if tier == "pinned":
        return is_pinned()
    # As one list, so that a record is looked up once and not in each of its parts.
    on_desk = Q(pk__in=Record.objects.filter(is_loose()).values("pk")) | is_fresh()
    has_one = Q(type="note") | Q(status__in=(*STARTED_STATUSES, *CLOSED_STATUSES))
    return on_desk if tier == "desk" else has_one & ~is_pinned() & ~on_desk


def described(may: Rights, records: Sequence[Record], superseded: set[int]) -> dict[int, dict[str, Any]]:
    """Judge loaded records as `is_in` does, and give the fields of `Item` that say so."""
    tiered = [one for one in records if one.type == "note" or one.status in (*STARTED_STATUSES, *CLOSED_STATUSES)]
    tiered = [one for one in tiered if not one.purged_at]
    placed = {one.pk: one for one in _placements([one.pk for one in tiered])}
    linked = _linked_ends(may, [one.pk for one in tiered if one.type == "task"])
    found: dict[int, dict[str, Any]] = {}
    for record in tiered:
        placement = placed.get(record.pk) or Placement()
        tier, loose_ends = _judge(record, placement, linked[record.pk], record.pk in superseded)
        found[record.pk] = {"tier": None if record.deleted_at else tier, "loose_ends": loose_ends}
        if placement.paths:
            found[record.pk]["code"] = CodeOut(
                paths=placement.paths,
                digests=placement.digests,
                written_at=placement.written_at,
                is_this_repository=may.folder_project == record.project_id,
            )
    return found


def _judge(record: Record, placement: Placement, loose_ends: list[str], is_outdated: bool) -> tuple[Tier, list[str]]:
    if placement.tier == "archive" and not placement.paths and placement.written_at == record.updated_at:
        return "archive", []
    if placement.boxes:
        loose_ends = [counted(placement.boxes, "unchecked box", "unchecked boxes"), *loose_ends]
    if placement.tier == "pinned":
        return "pinned", loose_ends
    is_open_question = record.kind == "question" and not is_outdated
    is_archived = record.type == "note" and placement.tier
    is_past = is_outdated or is_archived or record.status in CLOSED_STATUSES or record.updated_at < cutoff()
    return "desk" if loose_ends or is_open_question or not is_past else "archive", loose_ends


def _linked_ends(may: Rights, tasks: list[int]) -> defaultdict[int, list[str]]:
    ends: defaultdict[int, list[str]] = defaultdict(list)
    for noun, query in _LOOSE_LINKS:
        for pk, ref in query(tasks):
            end = f"{noun} {ref if may.reads(ref.partition('-')[0]) else 'that you cannot read'}"
            ends[pk].append(end)
    for pk, named in ends.items():
        named = list(dict.fromkeys(named))
        ends[pk] = named[:_MOST_NAMED]
        if len(named) > _MOST_NAMED:
            ends[pk].append(f"{len(named) - _MOST_NAMED:,} more")
    return ends
