"""The newer decision on a note's subject, where nobody has said which of the two holds."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from django.db.models import Q

from afterchat.domain import limits
from afterchat.ops.core.access import Rights
from afterchat.ops.records import compared, keeping
from afterchat.schemas.tidy import Newer
from afterchat.search import subject_groups, subjects
from afterchat.search.meaning import provider
from afterchat.store.models import Record
from afterchat.store.models.records import RecordQuerySet, is_superseded
from afterchat.store.prepared import Prepared

# A newer decision may have a newer one in its turn.
_MOST_STEPS = 3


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
# One kind at a time, since an index has only those in order.
_latest_titles = Prepared(
    lambda project, kind: (
        _standing(project=project, kind=kind).order_by("-pk").values_list("pk", "title")[: limits.NEWER_AMONG]
    )
)


def decisions(may: Rights, records: Collection[int]) -> dict[int, Decision]:
    """Give the newest decision on the subject of each record that has one, and so on for those decisions.

    The records may be of any type. Only decisions, rules and constraints of one project are compared. Nothing is
    embedded and no model is loaded: where this process has none, it goes by words.
    """
    by_project = defaultdict(list)
    for decision in _decisions(records):
        if may.reads(decision.project):
            by_project[decision.project].append(decision.pk)
    found: dict[int, Decision] = {}
    for project, asked in by_project.items():
        titles = _Titles(project)
        seen = set(asked)
        for _ in range(_MOST_STEPS):
            step = _newest(asked, seen, titles)
            found |= step
            asked = sorted({decision.pk for decision in step.values()} - seen)
            if not asked:
                break
            seen.update(asked)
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


class _Titles:
    """The titles of a project's latest decisions, by their words."""

    def __init__(self, project: str) -> None:
        rows = chain.from_iterable(_latest_titles(project, kind) for kind in compared.DECIDING_KINDS)
        self.stems = {pk: subjects.subject_of(title).stems for pk, title in rows}

    def like(self, decision: Decision) -> list[int]:
        own = subjects.subject_of(decision.title).stems
        shared = Counter({pk: len(own & stems) for pk, stems in self.stems.items() if not own.isdisjoint(stems)})
        del shared[decision.pk]
        return subject_groups.likeliest(shared, lambda pk: len(self.stems[pk]))


def _newest(asked: list[int], beside: set[int], titles: _Titles) -> dict[int, Decision]:
    own = _decisions(asked)
    # Those that were found together are tried too, since they may share no word and yet say the same.
    together = sorted(beside, reverse=True)[: subject_groups.TRIED]
    tried = {one: {*titles.like(one), *together} - {one.pk} for one in own}
    known = {one.pk: one for one in _decisions(set[int]().union(*tried.values()))}
    rivals = {one: [known[pk] for pk in pks if pk in known] for one, pks in tried.items()}
    rivals = {one: others for one, others in rivals.items() if others and max(others) > one}
    if not rivals:
        return {}
    source = provider.current()
    wanted = {each.pk for one, others in rivals.items() for each in (one, *others)}
    notes = {note.id: note for note in compared.notes(wanted, source.ready() if source else None)}
    pairs = [(one, other) for one, others in rivals.items() for other in _on_its_subject(one, others, notes)]
    pairs = [(one, other) for one, other in pairs if other > one]
    kept = keeping.kept_among(frozenset((one.pk, other.pk)) for one, other in pairs)
    # They are sorted, so the newest is the one that stays.
    return {one.pk: other for one, other in sorted(pairs) if frozenset((one.pk, other.pk)) not in kept}


def _on_its_subject(one: Decision, others: list[Decision], notes: Mapping[int, subjects.Note]) -> list[Decision]:
    alike = {other: found[0] for other in others if (found := subjects.likeness(notes[one.pk], notes[other.pk]))}
    duplicates = [other for other, likeness in alike.items() if likeness == "duplicate"]
    return duplicates if len(alike) - len(duplicates) > subjects.CROWD else list(alike)
