"""From a record that was found to what is said of it unasked."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Greatest, Length, Substr

from afterchat.domain import decision_texts, limits
from afterchat.ops.core.access import Rights
from afterchat.ops.records import newer, replacements
from afterchat.schemas.recall import Recalled
from afterchat.schemas.runs import CHECKS
from afterchat.store.models import Entry, Record, Revision
from afterchat.store.prepared import Prepared

# Enough for any pinned note, and to find the decision in a long record of one.
_READ_CHARS = 20_000


class _Row(NamedTuple):
    pk: int
    ref: str
    type: Literal["task", "note"]
    kind: str
    status: str
    title: str
    body: str
    context: str
    reason: str
    updated_at: datetime
    ending: str
    # Of its last revision. A new link does not make a note new.
    written_at: datetime


_rows = Prepared(
    lambda ids: Record.objects.filter(pk__in=ids, deleted_at=None).values_list(
        *("pk", "ref", "type", "kind", "status", "title"),
        *(Substr(name, 1, _READ_CHARS) for name in ("body", "context", "reason")),
        "updated_at",
        Substr("body", Greatest(Length("body") - limits.RECALL_CHARS, 1)),
        Subquery(Revision.objects.filter(record=OuterRef("pk"), number=OuterRef("revision")).values("created_at")),
    )
)


class Find(NamedTuple):
    record: int
    # Its passage that matched, and the number of the entry that holds it.
    passage: str = ""
    entry: int | None = None
    file: str | None = None


class Offer(NamedTuple):
    # None for a commit.
    record: int | None
    item: Recalled


def offers(may: Rights, finds: Sequence[Find], *, whole: bool = False) -> list[Offer]:
    """Describe the finds in their order, each replaced note by the one that holds now."""
    standing = replacements.standing_for(may, [one.record for one in finds])
    rows = {row[0]: _Row(*row) for row in _rows({*standing, *standing.values()})}
    found: dict[int, Offer] = {}
    for find in finds:
        matched, row = rows.get(find.record), rows.get(standing.get(find.record, 0))
        if not (matched and row) or row.pk in found or _is_withdrawn(find):
            continue
        passage = find.passage if row is matched else ""
        text = row.body if whole else _of_a_note(row, passage) if row.type == "note" else _of_a_task(row, find)
        item = Recalled(
            ref=row.ref,
            type=row.type,
            state=row.kind or row.status,
            title=row.title,
            text=text,
            is_whole=text == (row.body or row.context),
            reason=row.reason[: limits.RECALL_CHARS] if row.status == "dropped" else "",
            # An imported note was last updated in its source, before its revision here.
            time=min(row.written_at, row.updated_at) if row.type == "note" else row.updated_at,
            replaces=None if row is matched else matched.ref,
            file=find.file,
        )
        found[row.pk] = Offer(row.pk, item)
    return list(found.values())


def with_newer_decisions(may: Rights, found: list[Offer]) -> list[Offer]:
    """Name in each outdated decision the newer one, which a chat may not be told beside it."""
    outdated = newer.decisions(may, [one.record for one in found if one.record])
    for record, item in found:
        if record in outdated:
            item.newer = outdated[record].ref
    return found


def _of_a_note(note: _Row, passage: str) -> str:
    if len(note.body) <= limits.RECALL_CHARS:
        return note.body
    if decision := decision_texts.from_its_decision(note.body):
        return decision[: limits.RECALL_CHARS]
    return decision_texts.with_its_ending(passage or note.body, note.ending)


def _of_a_task(task: _Row, find: Find) -> str:
    if find.entry is not None:
        return CHECKS.split(find.passage)[0]
    is_short = len(task.context) <= limits.RECALL_CHARS
    # The passage of a dropped task has its reason too, which is said in any case.
    return task.context if is_short and (task.context or task.reason) else find.passage


def _is_withdrawn(find: Find) -> bool:
    if find.entry is None:
        return False
    return not Entry.objects.filter(record=find.record, number=find.entry, withdrawn=None).exists()
