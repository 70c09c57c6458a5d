"""Checking the ledger against itself, and the stored texts against the ledger. It holds one batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db import DatabaseError
from django.db.models import OuterRef, QuerySet, Subquery

from afterchat.domain import events
from afterchat.store import hashing, splices
from afterchat.store.models import Entry, Event, EventStrings, File, Head, Record, Revision
from afterchat.store.models.records import records_named
from afterchat.store.prepared import Prepared

FIRST_HASH = "0" * 64
_BATCH = 500
_RECORDING = Event.objects.filter(kind__in=events.ENTRY_EVENTS.values(), facts__has_key="entry")
_stored_entry = Prepared(
    lambda pk, number: Entry.objects.filter(record=pk, number=number).values_list("created_by", "salt", "text", "kind")
)
_stored_revision = Prepared(
    lambda pk, number: Revision.objects.filter(record=pk, number=number).values_list(
        "created_by", "salt", "changes", "number"
    )
)
_last_revision = Prepared(lambda pk: Record.objects.filter(pk=pk).values_list("revision"))
_unpurged_record = Prepared(lambda pk: Record.objects.filter(pk=pk, purged_at=None))
# What a row that was written by hand can raise when it is read or hashed.
UNPARSABLE = (ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError, UnicodeError)


@dataclass
class _Row:
    event: Event
    salted: object
    # Each ref that it names, as a record's id.
    records: dict[str, int]


def first_fault(head: Head, after: int = 0, last: int | None = None) -> str | None:
    """What is wrong with the earliest damaged event among these, if there is one. The default is all up to `head`."""
    last = head.number if last is None else min(last, head.number)
    previous = Event.objects.filter(number=after).values_list("hash", flat=True).first() if after else FIRST_HASH
    if previous is None:
        return f"Event {after} is missing."
    for number, row in _rows(after, last):
        if isinstance(row, str):
            return f"Event {number} is {row}."
        # Asked twice, since a purge may have come between two of the reads.
        if _fault(row, previous) and (fault := _fault(_read_again(row), previous)):
            return f"Event {number} is damaged: {fault}."
        previous = row.event.hash
    if last < head.number:
        return None
    return _end_fault(head, previous) or (None if after else _unrecorded_entry())


def _unrecorded_entry() -> str | None:
    """Find an entry with no event. Entries are counted first, so one written meanwhile has its event counted too."""
    if Entry.objects.count() <= _RECORDING.count():
        return None
    return _first_unrecorded(Entry.objects.all())


def unrecorded_entry_among(after: int, last: int) -> str | None:
    """Find an entry with no event among those with these ids."""
    naming = Event.objects.filter(number=OuterRef("event"), ref=OuterRef("record__ref"))
    entries = Entry.objects.filter(pk__gt=after, pk__lte=last)
    entries = entries.annotate(facts=Subquery(naming.values("facts")), recorded_as=Subquery(naming.values("kind")))
    # An entry names its event, unless it is from before that was kept, or its task has moved since.
    for pk, number, facts, kind in entries.values_list("pk", "number", "facts", "recorded_as").iterator():
        if kind in events.ENTRY_EVENTS.values() and facts.get("entry") == number:
            continue
        if fault := _first_unrecorded(Entry.objects.filter(pk=pk)):
            return fault
    return None


def _first_unrecorded(entries: QuerySet[Entry]) -> str | None:
    for entry in entries.select_related("record").order_by("-pk").iterator():
        on_its_task = Event.objects.filter(ref__in=entry.record.all_refs()).values("number")
        if not _RECORDING.filter(number__in=on_its_task, facts__entry=entry.number).exists():
            return f"No event records {entry.ref}, so Afterchat did not write it."
    return None


def _end_fault(head: Head, last_hash: str) -> str | None:
    if last_hash != head.hash:
        return f"Event {head.number} is not the one that the ledger's head names."
    beyond = Event.objects.order_by("-number").values_list("number", flat=True).first() or 0
    if beyond > Head.objects.get().number:
        return f"Event {beyond} lies past the ledger's head, so Afterchat did not write it."
    if Event.objects.filter(number=0).exists():
        return "Event 0 lies before the ledger's start, so Afterchat did not write it."
    return None


def _rows(after: int, last: int) -> Iterator[tuple[int, _Row | str]]:
    for start in range(after + 1, last + 1, _BATCH):
        numbers = range(start, min(start + _BATCH, last + 1))
        batch = _batch(numbers)
        for number in numbers:
            found = _batch(range(number, number + 1)) if batch is None else batch
            yield number, "damaged: it cannot be parsed" if found is None else found.get(number, "missing")


def _batch(numbers: range) -> dict[int, _Row] | None:
    """Read these events. None if a row cannot even be read."""
    try:
        batch = list(Event.objects.filter(number__gte=numbers.start, number__lt=numbers.stop))
        among = EventStrings.objects.filter(event__gte=numbers.start, event__lt=numbers.stop)
        strings = dict(among.values_list("event", "salted"))
    except Exception as error:
        if not is_unparsable(error):
            raise
        return None
    refs = {ref for event in batch for ref in (event.ref, event.target) if isinstance(ref, str) and ref.isprintable()}
    records = records_named(refs)
    return {event.number: _Row(event, strings.get(event.number), records) for event in batch}


def is_unparsable(error: Exception) -> bool:
    if isinstance(error, DatabaseError):
        # SQLite's error for bytes that are not UTF-8, and psycopg's for a time that Python cannot hold.
        return "Could not decode" in str(error) or "timestamp too" in str(error)
    return isinstance(error, UNPARSABLE)


def _read_again(row: _Row) -> _Row:
    number = row.event.number
    return (_batch(range(number, number + 1)) or {}).get(number, row)


def _fault(row: _Row, previous: str) -> str | None:
    try:
        return _chain_fault(row.event, previous) or _strings_fault(row) or next(_text_faults(row), None)
    except Exception as error:
        if not is_unparsable(error):
            raise
        return "it, or a text that it records, cannot be parsed"


def _chain_fault(event: Event, previous: str) -> str | None:
    if fault := events.fault(event.kind, event.facts):
        return fault
    if event.previous_hash != previous:
        return "it does not follow the event before it"
    if event.encoding != hashing.ENCODING or event.hash != hashing.event_hash(event):
        return "it does not match its hash"
    return None


def _strings_fault(row: _Row) -> str | None:
    event, salted = row.event, row.salted
    if not isinstance(salted, dict) or set(salted) - set(event.digests):
        return "its strings are missing or unreadable"
    for name, digest in event.digests.items():
        match salted.get(name):
            case [str(salt), value] if hashing.digest(salt, value) == digest:
                pass
            case [str(salt), value] if _was_masked(event, hashing.digest(salt, value)):
                pass
            case None if _was_purged(event, row.records.get(event.ref), None):
                pass
            case _:
                return f"its {name} does not match its digest"
    return None


def _recorded(event: Event) -> Iterator[tuple[str, str, int, str]]:
    """The texts that it vouches for: of which record, an entry or a revision, its number, and its digest."""
    facts = event.facts
    if "digest" in facts:
        what = "entry" if "entry" in facts else "revision"
        yield event.ref, what, facts[what], facts["digest"]
    if "revision_digest" in facts:
        yield event.ref, "revision", facts["revision"], facts["revision_digest"]
    if "note_digest" in facts:
        yield event.target, "revision", 1, facts["note_digest"]


def _text_faults(row: _Row) -> Iterator[str]:
    event = row.event
    for ref, what, number, digest in _recorded(event):
        record = row.records.get(ref)
        entry = number if what == "entry" else None
        named = f"{ref}.{number}" if entry else f"revision {number} of {ref}"
        query: Prepared[Any] = _stored_entry if what == "entry" else _stored_revision
        author, salt, text, kind = query.first(record or 0, number) or (event.actor, "?", None, None)
        if author != event.actor:
            yield f"{named} names another author"
        elif hashing.digest(salt, text) != digest and not _is_excused(event, record, entry, salt, text):
            yield f"{named} is not the text that was recorded"
        elif entry and events.ENTRY_EVENTS.get(kind or "") != event.kind:
            yield f"{named} is not of the kind that was recorded"
        elif (what, number) == ("revision", 1):
            yield from _record_faults(record or 0, text or {})
        elif not entry and any(revision < number for (revision,) in _last_revision(record or 0)):
            yield f"{ref} has been put back to before {named}"


def _record_faults(pk: int, first_revision: dict[str, Any]) -> Iterator[str]:
    """Check that what people read is what the record's revisions add up to."""
    for record in _unpurged_record(pk):
        state = splices.state_of(record)
        if record.revision == 1:
            first = splices.first_state(record, first_revision)
            recorded = {name: first.get(name) for name in state}
        else:
            recorded = splices.replay(record, record.revision)[1]
        if recorded != state:
            yield f"{record.ref}, which it made, is not what its revisions say"
        if record.type == "file":
            stored = File.objects.filter(record=record).values(*splices.FILE_FACTS).first()
            if stored != {name: first_revision.get(name) for name in splices.FILE_FACTS}:
                yield f"{record.ref} is not the file that was recorded"


def _is_excused(event: Event, record: int | None, entry: int | None, salt: str, text: object) -> bool:
    if salt or text:
        return _was_masked(event, hashing.digest(salt, text))
    return _was_purged(event, record, entry)


def _was_masked(event: Event, digest: str) -> bool:
    """Whether a later purge of secrets vouches for this digest, as it does for each text that it has rewritten."""
    purges = Event.objects.filter(kind="purged", facts__has_key="masked", number__gt=event.number)
    return any(digest in facts["masked"] for facts in purges.values_list("facts", flat=True))


def _was_purged(event: Event, record: int | None, entry: int | None) -> bool:
    """Whether a later purge in the ledger excuses what is gone."""
    if record is None:
        return False
    refs = Record.objects.brief().get(pk=record).all_refs()
    purges = Event.objects.filter(kind="purged", ref__in=refs, number__gt=event.number).values_list("facts", flat=True)
    return any(facts in ({}, {"entry": entry}) for facts in purges)
