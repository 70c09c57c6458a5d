"""Which tier a record is in. It is computed when asked, so nothing has to run for a record to age."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from afterchat.domain import limits
from afterchat.domain.tiers import Tier
from afterchat.domain.vocabulary import CLOSED_STATUSES, OPEN_STATUSES, RULE_KINDS, STARTED_STATUSES
from afterchat.ops.core.access import Rights
from afterchat.ops.records import readiness
from afterchat.schemas.records import CodeOut
from afterchat.store import engine
from afterchat.store.models import Link, Placement, Record
from afterchat.store.models.records import is_among, is_superseded, live_replacements
from afterchat.store.prepared import Prepared
from afterchat.store.saving import insert, new
from afterchat.text.plurals import counted

_MOST_NAMED = 5
_NOT_BEGUN = ("backlog", "todo")
# A placement with no paths has no other use for its time, so there it says which state of the record was put away.
_RESTING: dict[str, Any] = {"tier": "archive", "paths": []}
REPLACED = live_replacements().values("target")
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


def is_left_to_age() -> Q:
    """The opposite of `is_put_away`, for notes. It does not list the archive first, so it is for asking of a few."""
    return Q(is_archived=None) & ~is_pinned()


def is_resting() -> Q:
    """Select what was imported as history and has not changed since. Its loose ends hold nothing on the desk."""
    return Q(Exists(Placement.objects.filter(pk=OuterRef("pk"), written_at=OuterRef("updated_at"), **_RESTING)))


def put_to_rest(*records: Record) -> None:
    insert([new(Placement, record=one, written_at=one.updated_at, **_RESTING) for one in records])
    if notes := [one.pk for one in records if one.type == "note"]:
        Record.objects.filter(pk__in=notes).update(is_archived=True)


def mark_archived(record: Record, is_archived: bool) -> None:
    """Keep the note's own column in step. Call it whenever a placement enters the archive or leaves it."""
    if record.type == "note":
        Record.objects.filter(pk=record.pk).update(is_archived=is_archived or None)


def has_boxes() -> Q:
    return _placed(boxes__gt=0)


def is_replaced() -> Q:
    return Q(pk__in=REPLACED)


def _open_questions() -> QuerySet[Record, Any]:
    return Record.objects.live().of_any_project().filter(kind="question").exclude(is_replaced()).values("pk")


def _at_open_questions(ours: str, theirs: str) -> QuerySet[Link, Any]:
    is_wanted = Q(**{f"{theirs}__in": _open_questions(), f"{ours}__type": "task"})
    return Link.objects.filter(is_wanted, relation="related").values_list(ours)


def _where_ends_count(records: QuerySet[Record]) -> QuerySet[Record, Any]:
    return records.filter(~is_pinned(), ~is_resting()).values_list("pk")


_with_boxes = Prepared(lambda: Placement.objects.filter(boxes__gt=0).values_list("pk"))
_tasks_with_questions = Prepared(_at_open_questions)
_begun_and_not_put_away = Prepared(
    lambda ids: _where_ends_count(Record.objects.filter(pk__in=ids).exclude(status__in=_NOT_BEGUN))
)
_loose_questions = Prepared(lambda: _where_ends_count(_open_questions()))
_lingering_questions = Prepared(
    lambda since: _where_ends_count(_open_questions().filter(Q(updated_at__lt=since) | Q(is_archived=True)))
)


def with_loose_ends(open_links: Sequence[readiness.OpenLink]) -> list[int]:
    """Find the records with an unchecked box, an open subtask or an open question, in all projects."""
    found = {link.target for link in open_links if link.relation == "parent" and link.target_status not in _NOT_BEGUN}
    found.update(_with_boxes.flat())
    found.update(_tasks_with_questions.flat(ours="target", theirs="source"))
    found.update(_tasks_with_questions.flat(ours="source", theirs="target"))
    return _begun_and_not_put_away.flat(found)


def is_loose() -> Q:
    """Select the records that have loose ends now, and the open questions."""
    return Q(pk__in=engine.ids({*with_loose_ends(readiness.open_links()), *_loose_questions.flat()}))


def kept_on_the_desk(*types: str) -> list[int]:
    """Find the records of these types that may be on the desk only for their loose ends, and perhaps some others."""
    if "task" in types:
        found = with_loose_ends(readiness.open_links())
    else:
        found = _begun_and_not_put_away.flat(_with_boxes.flat())
    return found + _lingering_questions.flat(cutoff()) if "note" in types else found


def _is_fresh(since: datetime, is_current_note: Q) -> Q:
    return Q(updated_at__gte=since) & (is_current_note | Q(status__in=STARTED_STATUSES) & ~is_resting())


def _is_archived_unless_loose(since: datetime, is_current_note: Q) -> Q:
    has_a_tier = Q(type="note") | Q(status__in=(*STARTED_STATUSES, *CLOSED_STATUSES))
    return has_a_tier & ~is_pinned() & ~_is_fresh(since, is_current_note)


def _is_in(tier: Tier, kept: list[int], is_current_note: Q) -> Q:
    is_kept = is_among(engine.ids(kept))
    if tier == "desk":
        return is_kept | _is_fresh(cutoff(), is_current_note)
    return _is_archived_unless_loose(cutoff(), is_current_note) & ~is_kept


def _is_current_note() -> Q:
    return Q(type="note") & is_left_to_age() & ~is_superseded()


def is_in(tier: Tier) -> Q:
    """Select the records that are in the tier now."""
    if tier == "pinned":
        return is_pinned()
    return _is_in(tier, kept_on_the_desk("task", "note"), Q(type="note") & ~is_replaced() & ~is_put_away())


def is_each_in(tier: Tier, kept: list[int]) -> Q:
    """Like `is_in`, for asking of a few whether they are on the desk or in the archive."""
    return _is_in(tier, kept, _is_current_note())


def _aged(ids: list[int], since: datetime, with_tasks: bool) -> QuerySet[Record, Any]:
    is_open_question = Q(kind="question", deleted_at=None) & ~is_superseded()
    found = Record.objects.filter(_is_archived_unless_loose(since, _is_current_note()), pk__in=ids)
    found = found.filter(~is_open_question | is_resting())
    if not with_tasks:
        found = found.filter(Q(type="note") | is_resting())
    return found.values_list("pk")


_aged_among = Prepared(_aged)


def archived_among(ids: list[int], loose: Collection[int], *, with_tasks: bool) -> set[int]:
    """Find those in the archive. `loose` is from `with_loose_ends`. Without tasks, imported history still counts."""
    return set(_aged_among.flat(ids, cutoff(), with_tasks=with_tasks)).difference(loose)


def described(may: Rights, records: Sequence[Record], superseded: set[int]) -> dict[int, dict[str, Any]]:
    """Judge loaded records as `is_in` does, and give the fields of `Item` that say so."""
    tiered = [one for one in records if one.type == "note" or one.status in (*STARTED_STATUSES, *CLOSED_STATUSES)]
    tiered = [one for one in tiered if not one.purged_at]
    placed = {one.pk: one for one in _placements([one.pk for one in tiered])}
    linked = _linked_ends(may, [one.pk for one in tiered if one.type == "task"])
    unplaced = Placement()
    found: dict[int, dict[str, Any]] = {}
    for record in tiered:
        placement = placed.get(record.pk, unplaced)
        tier, loose_ends = _judge(record, placement, linked[record.pk], record.pk in superseded)
        found[record.pk] = {"tier": None if record.deleted_at else tier, "loose_ends": loose_ends}
        if placement.paths:
            found[record.pk]["code"] = CodeOut(
                paths=placement.paths,
                digests=placement.digests,
                written_at=placement.written_at,
                is_this_repository=may.folder_project == record.project_id,
                is_a_rule=record.kind in RULE_KINDS,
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
