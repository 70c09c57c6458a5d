"""Every earlier text can be read.

A revision stores only the fields that it changed, as {field: value}. A changed text is stored as the splice
{"at", "cut", "put"}, counted in characters, so that a thousand appends do not store the text a thousand times.
"""

import difflib
from typing import Any

from afterchat.errors import Conflict, NotFound
from afterchat.schemas.times import age
from afterchat.store import hashing
from afterchat.store.ledger import Write
from afterchat.store.models import Record, Revision

State = dict[str, Any]

FIELDS = {
    "task": ("title", "status", "reason", "priority", "tags", "context", "direction", "acceptance"),
    "note": ("title", "kind", "tags", "body"),
}
_SPLICED = ("context", "direction", "body")
# difflib takes quadratic time at worst. A larger change is shown as all of it removed and all of it added.
_MOST_DIFFED_LINES = 2000


def state_of(record: Record) -> State:
    return {name: getattr(record, name) for name in FIELDS[record.type]}


def save(write: Write, record: Record, before: State | None, **facts: Any) -> list[str]:
    """Save the record with a revision and its event, if any field differs from `before`. Returns those that do."""
    after = state_of(record)
    changes = {
        name: _splice(before[name], value) if before and name in _SPLICED else value
        for name, value in after.items()
        if before is None or before[name] != value
    }
    if not changes:
        return []
    record.revision += 1
    facts |= {name: value for name, value in changes.items() if name in ("status", "kind")}
    if before:
        record.updated_at, record.updated_by_id = write.now, write.caller.actor
        facts["fields"] = list(changes)
    record.save()
    revision = Revision.objects.create(
        record=record,
        number=record.revision,
        created_at=write.now,
        created_by_id=write.caller.actor,
        fields=list(changes) if before else [],
        salt=hashing.new_salt(),
        changes=changes,
    )
    write.event(
        f"{record.type}_{'updated' if before else 'created'}",
        record.ref,
        revision=revision.number,
        digest=hashing.digest(revision.salt, changes),
        **facts,
    )
    return list(changes)


def replay(record: Record, number: int) -> tuple[State, State]:
    """The record's fields just before that revision, and at it."""
    if not 1 <= number <= record.revision:
        raise NotFound(f"{record.ref} has no revision {number}. Its revisions are 1 to {record.revision}.")
    before: State = {}
    state: State = {}
    for changes in record.revisions.filter(number__lte=number).order_by("number").values_list("changes", flat=True):
        before, state = state, dict(state)
        for name, value in changes.items():
            if isinstance(value, dict):
                value = before[name][: value["at"]] + value["put"] + before[name][value["at"] + value["cut"] :]
            state[name] = value
    # PostgreSQL does not keep the order of an object's keys.
    return before, {name: state[name] for name in FIELDS[record.type] if name in state}


def require_read(record: Record, if_revision: int | None, replaced: list[str]) -> None:
    """Refuse an edit from a stale read, and the replacement of a whole text by one who names no read at all."""
    if if_revision == record.revision or not (if_revision or replaced):
        return
    last = record.revisions.values("created_by", "created_at").get(number=record.revision)
    current = f"{record.ref} is at revision {record.revision} ({last['created_by']}, {age(last['created_at'])})"
    instead = "use append or old_text" if record.type == "note" else "add a comment"
    if if_revision:
        raise Conflict(f"{current}, not {if_revision}. Read it again, or {instead}.")
    raise Conflict(
        f"{current}. Replacing its {' and '.join(replaced)} needs if_revision, the revision that you read. "
        f"Read it and pass that, or {instead}."
    )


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
    head, tail = _shared_ends(old, new)
    head, tail = max(head - 2, 0), max(tail - 2, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) > _MOST_DIFFED_LINES:
        return [f"-{line}" for line in old] + [f"+{line}" for line in new]
    lines = list(difflib.unified_diff(old, new, n=2, lineterm=""))[3:]
    return [" …" if line.startswith("@@") else line for line in lines]


def _splice(old: str, new: str) -> dict[str, Any]:
    head, tail = _shared_ends(old, new)
    return {"at": head, "cut": len(old) - head - tail, "put": new[head : len(new) - tail]}


def _shared_ends(old: Any, new: Any) -> tuple[int, int]:
    head = _shared_start(old, new)
    return head, _shared_start(old[head:][::-1], new[head:][::-1])


def _shared_start(one: Any, other: Any) -> int:
    # Halving compares slices in C; a loop over a million characters would hold the write lock for long.
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low
