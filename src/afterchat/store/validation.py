"""Checking the ledger against itself, and the stored texts against the ledger."""

from collections.abc import Iterator

from afterchat.schemas import events
from afterchat.store import hashing, splices
from afterchat.store.models import Entry, Event, EventStrings, File, FormerRef, Head, Record, Revision

_BATCH = 200


def first_fault(head: Head) -> str | None:
    """What is wrong with the earliest damaged event up to `head`, if there is one."""
    number, previous = 0, "0" * 64
    for event, salted, record in _events(head.number):
        number += 1
        if event.number != number:
            return f"Event {number} is missing."
        if (
            fault := _chain_fault(event, previous)
            or _strings_fault(event, salted, record)
            or _text_fault(event, record)
        ):
            return f"Event {number} is damaged: {fault}."
        previous = event.hash
    if number < head.number:
        return f"Event {number + 1} is missing."
    if previous != head.hash:
        return f"Event {number} is not the one that the ledger's head names."
    return _record_fault()


def _record_fault() -> str | None:
    """The revisions are as they were recorded. What people read must be what they add up to."""
    after = 0
    while batch := list(Record.objects.filter(pk__gt=after, purged_at=None).order_by("pk")[:20]):
        for record in batch:
            if splices.replay(record, record.revision)[1] != splices.state_of(record):
                return f"{record.ref} is not what its revisions say."
            if record.type == "file":
                recorded = record.revisions.get(number=1).changes
                stored = File.objects.filter(record=record).values(*splices.FILE_FACTS).first()
                if stored != {name: recorded.get(name) for name in splices.FILE_FACTS}:
                    return f"{record.ref} is not the file that was recorded."
        after = batch[-1].pk
    return None


def _events(last: int) -> Iterator[tuple[Event, object, int | None]]:
    after = 0
    while batch := list(Event.objects.filter(number__gt=after, number__lte=last).order_by("number")[:_BATCH]):
        refs = {event.ref for event in batch}
        records = dict(Record.objects.filter(ref__in=refs).values_list("ref", "pk"))
        records.update(FormerRef.objects.filter(ref__in=refs).values_list("ref", "record"))
        strings = dict(EventStrings.objects.filter(event__in=batch).values_list("event", "salted"))
        for event in batch:
            yield event, strings.get(event.number), records.get(event.ref)
        after = batch[-1].number


def _chain_fault(event: Event, previous: str) -> str | None:
    if fault := events.fault(event.kind, event.facts):
        return fault
    if event.previous_hash != previous:
        return "it does not follow the event before it"
    if event.encoding != hashing.ENCODING or event.hash != hashing.event_hash(event):
        return "it does not match its hash"
    return None


def _strings_fault(event: Event, salted: object, record: int | None) -> str | None:
    if not isinstance(salted, dict) or set(salted) - set(event.digests):
        return "its strings are missing or unreadable"
    for name, digest in event.digests.items():
        match salted.get(name):
            case [str(salt), value] if hashing.digest(salt, value) == digest:
                pass
            case None if _was_purged(event, record):
                pass
            case _:
                return f"its {name} does not match its digest"
    return None


def _text_fault(event: Event, record: int | None) -> str | None:
    if "digest" not in event.facts:
        return None
    stored: tuple[object, str, object] | None
    if number := event.facts.get("entry"):
        what = f"{event.ref}.{number}"
        stored = Entry.objects.filter(record=record, number=number).values_list("created_by", "salt", "text").first()
    else:
        number = event.facts["revision"]
        what = f"revision {number} of {event.ref}"
        stored = (
            Revision.objects.filter(record=record, number=number).values_list("created_by", "salt", "changes").first()
        )
    if stored and str(stored[0]) != event.actor:
        return f"{what} names another author"
    if stored and hashing.digest(*stored[1:]) == event.facts["digest"]:
        return None
    if stored and not any(stored[1:]) and _was_purged(event, record):
        return None
    return f"{what} is not the text that was recorded"


def _was_purged(event: Event, record: int | None) -> bool:
    """Only a purge that is itself in the ledger excuses what is gone."""
    if record is None:
        return False
    refs = Record.objects.brief().get(pk=record).all_refs()
    purges = Event.objects.filter(kind="purged", ref__in=refs, number__gt=event.number).values_list("facts", flat=True)
    return any(facts in ({}, {"entry": event.facts.get("entry")}) for facts in purges)
