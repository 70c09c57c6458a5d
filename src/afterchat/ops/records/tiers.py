"""Which tier a record is in. It is computed when asked, so nothing has to run for a record to age."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from afterchat.domain import limits
from afterchat.domain.tiers import Tier
from afterchat.domain.vocabulary import CLOSED_STATUSES, OPEN_STATUSES, STARTED_STATUSES
from afterchat.ops.core.access import Rights
from afterchat.schemas.records import CodeOut
from afterchat.store.models import Link, Placement, Project, Record
from afterchat.store.models.records import LIVE_REPLACEMENT, is_superseded, live_replacements
from afterchat.store.prepared import Ids, Prepared

_MOST_NAMED = 5
# A placement with no paths has no other use for its time, so there it says which state of the record was put away.
_RESTING: dict[str, Any] = {"tier": "archive", "paths": []}
_REPLACED = live_replacements().values("target")
_OPEN_SUBTASKS = Link.objects.filter(relation="parent", source__status__in=OPEN_STATUSES, source__deleted_at=None)


def _to_open_questions(end: str) -> Q:
    replaced = Link.objects.filter(LIVE_REPLACEMENT, target=OuterRef(end))
    return Q(~Exists(replaced), relation="related", **{f"{end}__kind": "question", f"{end}__deleted_at": None})


_SHELVES = Prepared(Placement.objects.filter(pk__in=Ids("ids")))
_LOOSE_LINKS = [
    (noun, Prepared(links.filter(**{f"{ours}__in": Ids("ids")}).order_by("pk").values_list(ours, f"{theirs}__ref")))
    for noun, links, ours, theirs in (
        ("open subtask", _OPEN_SUBTASKS, "target", "source"),
        ("open question", Link.objects.filter(_to_open_questions("source")), "target", "source"),
        ("open question", Link.objects.filter(_to_open_questions("target")), "source", "target"),
    )
]


def cutoff() -> datetime:
    return timezone.now() - timedelta(days=limits.DESK_DAYS)


def _shelved(**which: object) -> Q:
    return Q(pk__in=Placement.objects.filter(**which).values("pk"))


def is_pinned() -> Q:
    return _shelved(tier="pinned")


def is_put_away() -> Q:
    return _shelved(tier__in=("pinned", "archive"))


def is_resting() -> Q:
    """Imported as history and not changed since. Its loose ends are another tool's, and hold nothing on the desk."""
    return Q(Exists(Placement.objects.filter(pk=OuterRef("pk"), written_at=OuterRef("updated_at"), **_RESTING)))


def put_to_rest(record: Record) -> None:
    Placement.objects.create(record=record, written_at=record.updated_at, **_RESTING)


def has_boxes() -> Q:
    return _shelved(boxes__gt=0)


def is_replaced() -> Q:
    return Q(pk__in=_REPLACED)


def is_loose() -> Q:
    """As lists of their own, each of which is short however large the store is."""
    questions = (
        Record.objects.live().filter(project__in=_all_projects(), kind="question").exclude(is_superseded()).values("pk")
    )
    open_tasks = Record.objects.live().filter(project__in=_all_projects(), type="task", status__in=OPEN_STATUSES)
    waiting = Q(pk__in=Link.objects.filter(relation="parent", source__in=open_tasks).values("target"))
    waiting |= Q(pk__in=Link.objects.filter(relation="related", source__in=questions).values("target"))
    waiting |= Q(pk__in=Link.objects.filter(relation="related", target__in=questions).values("source"))
    has_begun = ~Q(status__in=("backlog", "todo"))
    return (has_boxes() | Q(pk__in=questions) | (waiting & Q(type="task"))) & has_begun & ~is_pinned() & ~is_resting()


def _all_projects() -> Any:
    """Every index of records begins with the project."""
    return Project.objects.values("pk")


def is_fresh() -> Q:
    current = Q(type="note") & ~is_replaced() & ~is_put_away()
    return Q(updated_at__gte=cutoff()) & (current | Q(status__in=STARTED_STATUSES) & ~is_resting())


def is_in(tier: Tier) -> Q:
    # As one list, so that a record is looked up once and not in each of its parts.
    on_desk = Q(pk__in=Record.objects.filter(is_loose()).values("pk")) | is_fresh()
    has_one = Q(type="note") | Q(status__in=(*STARTED_STATUSES, *CLOSED_STATUSES))
    return is_pinned() if tier == "pinned" else on_desk if tier == "desk" else has_one & ~is_pinned() & ~on_desk


def described(may: Rights, records: Sequence[Record], superseded: set[int]) -> dict[int, dict[str, Any]]:
    """The same judgement of records at hand: the fields of `Item` that say it."""
    tiered = [one for one in records if one.type == "note" or one.status in (*STARTED_STATUSES, *CLOSED_STATUSES)]
    placed = {one.pk: one for one in _SHELVES.objects(ids=[one.pk for one in tiered])} if tiered else {}
    linked = _linked_ends(may, [one.pk for one in tiered if one.type == "task"])
    found: dict[int, dict[str, Any]] = {}
    for record in (one for one in tiered if not one.purged_at):
        placement, is_outdated = placed.get(record.pk) or Placement(), record.pk in superseded
        loose = [f"{placement.boxes:,} unchecked box{'es' * (placement.boxes > 1)}"] * bool(placement.boxes) + linked[
            record.pk
        ]
        is_open_question = record.kind == "question" and not is_outdated
        if (
            is_at_rest := placement.tier == "archive"
            and not placement.paths
            and placement.written_at == record.updated_at
        ):
            loose, is_open_question = [], False
        is_put_away = placement.tier if record.type == "note" else is_at_rest
        is_past = is_outdated or record.status in CLOSED_STATUSES or record.updated_at < cutoff() or is_put_away
        tier = (
            "pinned"
            if placement.tier == "pinned"
            else "desk"
            if loose or is_open_question or not is_past
            else "archive"
        )
        found[record.pk] = {"tier": None if record.deleted_at else tier, "loose_ends": loose}
        if placement.paths:
            is_here = may.folder_project == record.project_id
            found[record.pk]["code"] = CodeOut(
                paths=placement.paths,
                digests=placement.digests,
                written_at=placement.written_at,
                is_this_repository=is_here,
            )
    return found


def _linked_ends(may: Rights, tasks: list[int]) -> defaultdict[int, list[str]]:
    ends: defaultdict[int, list[str]] = defaultdict(list)
    for noun, query in _LOOSE_LINKS if tasks else ():
        for pk, ref in query.rows(ids=tasks):
            ends[pk].append(f"{noun} {ref if may.reads(ref.partition('-')[0]) else 'that you cannot read'}")
    for pk, named in ends.items():
        named = list(dict.fromkeys(named))
        ends[pk] = named[:_MOST_NAMED] + [f"{len(named) - _MOST_NAMED:,} more"] * (len(named) > _MOST_NAMED)
    return ends
