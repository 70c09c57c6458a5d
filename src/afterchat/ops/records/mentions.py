"""`@name` in a comment, a checkpoint, a handover or a question."""

from collections.abc import Collection
from typing import Any

from django.db.models import Q, QuerySet

from afterchat.domain import names
from afterchat.ops.core.access import Rights
from afterchat.schemas.records import MentionOut
from afterchat.store.ledger import Write
from afterchat.store.models import Entry, Mention, Record
from afterchat.store.prepared import Prepared

ENTRY_KINDS = ("comment", "checkpoint", "handover")
_EXCERPT_CHARS = 1000
_LEAD_CHARS = 100


def _in_stretch(after: int, through: int) -> QuerySet[Mention]:
    return Mention.objects.filter(event__gt=after, event__lte=through)


def _first_in_stretch(after: int, through: int) -> QuerySet[Mention, Any]:
    return _in_stretch(after, through).values_list("event")[:1]


_any = Prepared(_first_in_stretch)


def note(write: Write, record: Record, entry: Entry | None = None) -> None:
    """Remember that the entry or the question which the last event made mentions somebody."""
    if names.mentioned(entry.text if entry else record.written()):
        Mention.objects.create(event=write.head.number, record=record, entry=entry)


def of(may: Rights, own_names: Collection[str], keys: Collection[str], after: int, through: int) -> list[MentionOut]:
    """List others' mentions of the caller between two events, the newest first."""
    if not _any(after, through):
        return []
    may_name = Q()
    for name in own_names:
        in_question = Q(record__title__icontains=f"@{name}") | Q(record__body__icontains=f"@{name}")
        may_name |= Q(entry__text__icontains=f"@{name}", entry__withdrawn=None) | (Q(entry=None) & in_question)
    rows = _in_stretch(after, through).filter(may_name).select_related("record", "entry").order_by("-event")
    found = []
    for one in rows:
        record, said = one.record, one.entry or one.record
        is_in_view = record.project_id in keys and may.reads(record.project_id) and not record.deleted_at
        text = one.entry.text if one.entry else record.written()
        named = names.mentioned(text).intersection(own_names)
        if is_in_view and named and said.created_by_id != may.caller.actor:
            found.append(
                MentionOut(
                    ref=f"{record.ref}.{one.entry.number}" if one.entry else record.ref,
                    kind=said.kind,
                    title=record.title,
                    by=said.created_by_id,
                    time=said.created_at,
                    text=_from_the_mention(text, named),
                )
            )
    return found


def _from_the_mention(text: str, named: Collection[str]) -> str:
    """Cut a long text to the part that is addressed to the reader."""
    first = min(text.lower().find(f"@{name}") for name in named)
    start = 0 if first <= _LEAD_CHARS else first
    end = start + _EXCERPT_CHARS
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
