"""The numbers in a briefing. Records are counted once, in an index, however many of the numbers they are part of."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery

from afterchat.domain.vocabulary import NOTE_KINDS, STATUSES
from afterchat.ops.records import tiers
from afterchat.store.models import Link, Placement, Project, Record
from afterchat.store.models.records import is_among, is_superseded
from afterchat.store.prepared import Prepared, PreparedCount, counted

# When a record was last changed: lately, earlier but after the desk's cutoff, or before that.
LATELY, FRESH, AGED = AGES = range(3)
NOT_QUESTIONS = tuple(kind for kind in NOTE_KINDS if kind != "question")
# Reading a record by its id takes about as long as passing so many in an index.
_ROW_COST = 10
Keys = Collection[str]


class Group(NamedTuple):
    """Live records that are alike. `state` is a task's status, a note's kind, or "file".

    The rest is told only where a briefing depends on it: of notes other than questions that have not aged, are pinned
    or have boxes.
    """

    project: str
    state: str
    age: int
    tier: str = ""
    is_replaced: bool = False
    has_boxes: bool = False
    is_resting: bool = False


_STATES: dict[str, Q] = {
    **{status: Q(type="task", status=status) for status in STATUSES},
    **{kind: Q(kind=kind) for kind in NOTE_KINDS},
    "file": Q(type="file", status=""),
}
_ALL_COLUMNS = [(state, age) for state in _STATES for age in AGES]
_ARCHIVED_COLUMNS = [(kind, age) for kind in NOT_QUESTIONS for age in (LATELY, FRESH)]
_REPLACING = Link.objects.filter(relation="supersedes")


def _counts(keys: Keys, lately: datetime, cutoff: datetime, *, of_archived: bool) -> QuerySet[Project, Any]:
    ages = (Q(updated_at__gte=lately), Q(updated_at__gte=cutoff, updated_at__lt=lately), Q(updated_at__lt=cutoff))
    records = Record.objects.live().filter(project=OuterRef("pk"))
    if of_archived:
        records = records.filter(is_archived__isnull=False)
    columns = _ARCHIVED_COLUMNS if of_archived else _ALL_COLUMNS
    counts = (Subquery(counted(records.filter(_STATES[state], ages[age]))) for state, age in columns)
    return Project.objects.filter(key__in=keys).values_list("key", *counts)


def _unusual_notes(keys: Keys, lately: datetime, cutoff: datetime, *, has_few_replaced: bool) -> QuerySet[Record, Any]:
    replaced: QuerySet[Any, Any] = _REPLACING.values("target")
    if not has_few_replaced:
        fresh = Record.objects.live().filter(project__in=keys, kind__in=NOT_QUESTIONS, updated_at__gte=cutoff)
        replaced = fresh.filter(is_among(replaced)).values("pk")
    pinned = Placement.objects.filter(tier="pinned").values("pk")
    with_boxes = Placement.objects.filter(boxes__gt=0).values("pk")
    # With no project, or SQLite would go through all of that project's records.
    notes = Record.objects.live().filter(pk__in=replaced.union(pinned, with_boxes), kind__in=NOT_QUESTIONS)
    notes = notes.annotate(
        is_late=Q(updated_at__gte=lately),
        is_fresh=Q(updated_at__gte=cutoff),
        is_replaced=is_superseded(),
        has_boxes=Q(placement__boxes__gt=0),
        is_resting=Q(placement__tier="archive") & tiers.is_resting(),
    )
    told = ("project", "kind", "is_late", "is_fresh", "placement__tier", "is_replaced", "has_boxes", "is_resting")
    return notes.values_list(*told).annotate(Count("pk"))


_counted = Prepared(_counts)
_unusual = Prepared(_unusual_notes)
_replacements = PreparedCount(lambda: _REPLACING)
_any_archived = Prepared(lambda: Placement.objects.filter(tier="archive").values_list("pk")[:1])


def _groups(rows: list[Any], columns: Sequence[tuple[str, int]]) -> Counter[Group]:
    found: Counter[Group] = Counter()
    for key, *counts in rows:
        for (state, age), count in zip(columns, counts, strict=True):
            if count:
                found[Group(key, state, age)] = count
    return found


def take(keys: Keys, lately: datetime, cutoff: datetime) -> Counter[Group]:
    """Count the projects' live records."""
    found = _groups(_counted(keys, lately, cutoff, of_archived=False), _ALL_COLUMNS)
    fresh_notes = sum(count for group, count in found.items() if group.state in NOT_QUESTIONS and group.age != AGED)
    if _any_archived():
        archived = _groups(_counted(keys, lately, cutoff, of_archived=True), _ARCHIVED_COLUMNS)
        for group, count in archived.items():
            found[group] -= count
            found[group._replace(tier="archive")] += count
    unusual = _unusual(keys, lately, cutoff, has_few_replaced=_replacements() * _ROW_COST < fresh_notes)
    for key, kind, is_late, is_fresh, tier, *flags, count in unusual:
        if key not in keys:
            continue
        age = LATELY if is_late else FRESH if is_fresh else AGED
        counted_as = "archive" if tier == "archive" and is_fresh else ""
        found[Group(key, kind, age, counted_as)] -= count
        found[Group(key, kind, age, tier or "", *map(bool, flags))] += count
    # A write between two of the queries can leave a group below zero.
    return +found
