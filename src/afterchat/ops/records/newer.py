"""The newer decision on a note's subject, where nobody has said which of the two holds."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from django.db.models import Q

from afterchat.domain import limits
from afterchat.ops.core.access import Rights
from afterchat.ops.records import compared, keeping
from afterchat.schemas.tidy import Newer
from afterchat.search.comparison import Comparison
from afterchat.search.meaning import provider
from afterchat.search.subjects import Note
from afterchat.store.models import Record
from afterchat.store.models.records import RecordQuerySet, is_superseded
from afterchat.store.prepared import Prepared

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Model

# How far a line of ever newer decisions is followed from a hit.
_MOST_STEPS = 4
_PROJECTS_REMEMBERED = 8

# A note's id, its revision, and when it was made: a restore uses the same ids for other notes.
_Version = tuple[int, int, datetime]
_VERSION = ("pk", "revision", "created_at")


class Decision(NamedTuple):
    """They sort from the oldest to the newest."""

    created_at: datetime
    pk: int
    ref: str
    kind: str
    title: str
    project: str

    def described(self) -> Newer:
        return Newer(ref=self.ref, kind=self.kind, title=self.title)


def _standing(**which: object) -> RecordQuerySet:
    return Record.objects.live().filter(~is_superseded(), **which)


_among = Prepared(
    lambda ids: _standing(kind__in=compared.DECIDING_KINDS).among(Q(pk__in=ids)).values_list(*Decision._fields)
)
_versions = Prepared(lambda ids: Record.objects.filter(pk__in=ids).values_list(*_VERSION))
# One kind at a time, since an index has only those in order.
_latest_versions = Prepared(
    lambda project, kind: (
        _standing(project=project, kind=kind).order_by("-pk").values_list(*_VERSION)[: limits.NEWER_AMONG]
    )
)


def decisions(may: Rights, records: Collection[int]) -> dict[int, Decision]:
    """Give the newest decision that takes up the subject of each record that has one, and the same for those in turn.

    The records may be of any type. Only decisions, rules and constraints of one project are compared. Nothing is
    embedded and no model is loaded: where this process has none, words decide.
    """
    by_project = defaultdict(list)
    for decision in _decisions(records):
        if may.reads(decision.project):
            by_project[decision.project].append(decision.pk)
    found: dict[int, Decision] = {}
    for project, asked in by_project.items():
        comparison = _comparison(project, asked)
        waiting = set(asked)
        for _ in range(_MOST_STEPS):
            step = _newest(waiting, comparison)
            found |= step
            waiting = {one.pk for one in step.values()} - found.keys()
    return found


def deciding(records: Collection[int]) -> set[int]:
    """Give those that are decisions, rules or constraints, and still hold."""
    return {one.pk for one in _decisions(records)}


def first(order: Sequence[int], newer: Mapping[int, Decision], within: RecordQuerySet | None) -> list[int]:
    """Put each record's newer decision ahead of it. One that the order lacks is brought in if it is `within`."""
    allowed = set(order)
    absent = {decision.pk for decision in newer.values()} - allowed
    if absent and within is not None:
        allowed.update(within.filter(pk__in=absent).values_list("pk", flat=True))
    result: dict[int, None] = {}
    for pk in order:
        line = [pk]
        while line[-1] in newer:
            line.append(newer[line[-1]].pk)
        result.update((member, None) for member in reversed(line) if member in allowed)
    return list(result)


def _decisions(ids: Collection[int]) -> list[Decision]:
    return [Decision(*row) for row in _among(ids)]


def _newest(asked: set[int], comparison: Comparison) -> dict[int, Decision]:
    """Go by the surest of `tidy`'s unsettled pairs, since a false mark casts doubt on a decision that holds."""
    pairs = {frozenset(pair[:2]) for pair in comparison.pairs(asked)}
    unsettled = pairs - keeping.kept_among(pairs)
    known = {one.pk: one for one in _decisions(set[int]().union(*unsettled))}
    rivals = sorted(sorted(known[pk] for pk in pair) for pair in unsettled if pair <= known.keys())
    # They are in order, so the newest is the one that stays.
    return {old.pk: new for old, new in rivals if old.pk in asked and comparison.takes_up(new.pk, old.pk)}


def _comparison(project: str, asked: list[int]) -> Comparison:
    versions = set(_versions(asked))
    for kind in compared.DECIDING_KINDS:
        versions.update(_latest_versions(project, kind))
    source = provider.current()
    model = source.ready() if source else None
    return _remembered(project, model.key if model else None).brought_up_to(versions, model)


class _Remembered:
    """A project's decisions as they were last compared, so that a search loads only those that have changed."""

    def __init__(self) -> None:
        # One value, so that another thread never sees half of a change.
        self._last: tuple[dict[_Version, Note], Comparison] = {}, Comparison([])

    def brought_up_to(self, versions: set[_Version], model: "Model | None") -> Comparison:
        before, comparison = self._last
        notes = {version: before[version] for version in versions & before.keys()}
        lacking = versions - notes.keys()
        if model:
            lacking |= {version for version, note in notes.items() if note.vector is None}
        version_of = {version[0]: version for version in lacking}
        loaded = {version_of[note.id]: note for note in compared.notes(list(version_of), model)} if lacking else {}
        gained = {version: note for version, note in loaded.items() if version not in notes or note.vector is not None}
        if gained or len(notes) < len(before):
            notes |= gained
            comparison = Comparison([notes[version] for version in sorted(notes)])
            self._last = notes, comparison
        return comparison


@lru_cache(maxsize=_PROJECTS_REMEMBERED)
def _remembered(project: str, model_key: str | None) -> _Remembered:
    return _Remembered()
