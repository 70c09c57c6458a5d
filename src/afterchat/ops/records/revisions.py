"""Every earlier text can be read."""

from collections.abc import Sequence
from typing import Any

from afterchat.domain.times import age
from afterchat.domain.vocabulary import CLOSED_STATUSES
from afterchat.errors import Conflict, NotFound
from afterchat.messages import Arg, say
from afterchat.store import hashing, splices
from afterchat.store.ledger import Write
from afterchat.store.models import File, Record, Revision
from afterchat.store.saving import insert, new, update
from afterchat.store.splices import State
from afterchat.text.differences import Matcher, shared_ends

# difflib takes quadratic time at worst. A larger change is shown as all of it removed and all of it added.
_MOST_DIFFED_LINES = 2000
# `is_archived` mirrors another table, and may be stale in a record that was read earlier.
_SAVED_FIELDS = [field.name for field in Record._meta.concrete_fields if field.name != "is_archived"]


def save(write: Write, record: Record, before: State | None, file: File | None = None, **facts: Any) -> list[str]:
    """Save the record with a revision and its event, if any field differs from `before`. Returns those that do."""
    if stored := store(write, record, before, file):
        write.event(f"{record.type}_{'updated' if before else 'created'}", record.ref, **stored, **facts)
    return list(stored.get("fields", ()))


def store(write: Write, record: Record, before: State | None, file: File | None = None) -> dict[str, Any]:
    """Save the record with a revision, but no event. Returns the facts that an event must record."""
    if not (changes := splices.changes(before, splices.state_of(record))):
        return {}
    facts = _advance(write, record, changes, is_new=not before)
    if before:
        update(record, *_SAVED_FIELDS)
    else:
        record.save()
    if file:
        file.record = record
        file.save(force_insert=True)
        changes |= {name: getattr(file, name) for name in splices.FILE_FACTS}
        facts |= {"size": file.size, "source": file.source}
    revision = _revision(write, record, changes, facts)
    insert([revision])
    return _identity(revision) | facts


def save_all_new(write: Write, records: Sequence[Record], **facts: Any) -> None:
    """Like `save`, for many new tasks and notes in a few statements."""
    made = []
    with write.events_in_bulk():
        for record in records:
            changes = splices.state_of(record)
            own_facts = _advance(write, record, changes, is_new=True)
            revision = _revision(write, record, changes, own_facts)
            write.event(f"{record.type}_created", record.ref, **_identity(revision), **own_facts, **facts)
            made.append(revision)
    insert(records)
    insert(made)


def _advance(write: Write, record: Record, changes: State, *, is_new: bool) -> dict[str, Any]:
    """Move the unsaved record to its next revision, and give the facts for the event."""
    record.revision += 1
    facts = {name: value for name, value in changes.items() if name in ("status", "kind")}
    if not is_new:
        record.updated_at, record.updated_by_id = write.now, write.caller.actor
        facts["fields"] = list(changes)
    record.closed_at = (record.closed_at or record.updated_at) if record.status in CLOSED_STATUSES else None
    return facts


def _revision(write: Write, record: Record, changes: State, facts: dict[str, Any]) -> Revision:
    return new(
        Revision,
        record=record,
        number=record.revision,
        created_at=write.now,
        created_by_id=write.caller.actor,
        fields=facts.get("fields", []),
        salt=hashing.new_salt(),
        changes=changes,
    )


def _identity(revision: Revision) -> dict[str, Any]:
    return {"revision": revision.number, "digest": hashing.digest(revision.salt, revision.changes)}


def replay(record: Record, number: int) -> tuple[State, State]:
    """The record's fields just before that revision, and at it."""
    if not 1 <= number <= record.revision:
        raise NotFound(f"{record.ref} has no revision {number}. Its revisions are 1 to {record.revision}.")
    return splices.replay(record, number)


def require_read(record: Record, if_revision: int | None, replaced: list[str]) -> None:
    """Refuse an edit from a stale read, and the replacement of a whole text by one who names no read at all."""
    if if_revision == record.revision or not (if_revision or replaced):
        return
    last = record.revisions.values("created_by", "created_at").get(number=record.revision)
    current = f"{record.ref} is at revision {record.revision} ({last['created_by']}, {age(last['created_at'])})"
    instead = say("use {} or {}", Arg("append"), Arg("old_text")) if record.type == "note" else "add a comment"
    if if_revision:
        raise Conflict(say("{}, not {}. Read it again, or {}.", current, if_revision, instead))
    advice = say("{}. Read the {} and pass its revision, or {}", Arg("if_revision"), record.type, instead)
    raise Conflict(say("{}. Replacing its {} needs {}.", current, " and ".join(replaced), advice))


def diff(before: State, after: State) -> str:
    lines: list[str] = []
    for name, value in after.items():
        old, new = _lines(before.get(name, "")), _lines(value)
        if old != new:
            lines += [f"@@ {name}", *_changed_lines(old, new)]
    return "\n".join(lines)


def _lines(value: Any) -> list[str]:
    if isinstance(value, str):
        return value.split("\n") if value else []
    return [f"{item['number']}. {item['text']}" if isinstance(item, dict) else item for item in value]


def _changed_lines(old: list[str], new: list[str]) -> list[str]:
    head, tail = shared_ends(old, new)
    head, tail = max(head - 2, 0), max(tail - 2, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) > _MOST_DIFFED_LINES:
        return [f"-{line}" for line in old] + [f"+{line}" for line in new]
    lines = []
    for group in Matcher(old, new).get_grouped_opcodes(2):
        lines.append(" …")
        for tag, start, end, first, last in group:
            lines += [f"{' ' if tag == 'equal' else '-'}{line}" for line in old[start:end]]
            lines += [f"+{line}" for line in new[first:last] if tag != "equal"]
    return lines[1:]
