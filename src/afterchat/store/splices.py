"""The stored form of a revision.

It holds only the fields that changed, as {field: value}. A changed text is the splice {"at", "cut", "put"}, counted in
characters, so that a thousand appends do not store the text a thousand times.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from afterchat.domain import long_texts
from afterchat.store.models import Record, Revision
from afterchat.store.prepared import Prepared
from afterchat.text.differences import shared_ends

State = dict[str, Any]

# The fields of a task that its first revision may lack, since earlier versions did not have them.
LATER_FIELDS = ("not_before", "assignee", "scope")
FIELDS = {
    "task": (
        "title",
        "status",
        "reason",
        "priority",
        "tags",
        *long_texts.names_of("task"),
        "acceptance",
        *LATER_FIELDS,
    ),
    "note": ("title", "kind", "tags", *long_texts.names_of("note")),
    "file": ("title", "tags"),
}
# A file's first revision holds these too, which puts them under the ledger's hash in a way that a purge can erase.
FILE_FACTS = ("sha256", "size", "source", "source_detail")
_changes_up_to = Prepared(
    lambda pk, last: Revision.objects.filter(record=pk, number__lte=last).order_by("number").values_list("changes")
)


def state_of(record: Record) -> State:
    return {name: getattr(record, name) for name in FIELDS[record.type]}


def changes(before: State | None, after: State) -> State:
    return {
        name: _splice(before[name], value) if before and name in long_texts.NAMES else value
        for name, value in after.items()
        if before is None or before[name] != value
    }


def replay(record: Record, number: int) -> tuple[State, State]:
    """The record's fields just before that revision, and at it."""
    before: State = {}
    state: State = {}
    for following in states(record, number):
        before, state = state, following
    # PostgreSQL does not keep the order of an object's keys.
    return before, {name: state[name] for name in FIELDS[record.type] if name in state}


def first_state(record: Record, first_revision: State) -> State:
    """Give the fields of a first revision. One that a later version of Afterchat added was empty then."""
    added = [name for name in FIELDS[record.type] if name in (*long_texts.NAMES, *LATER_FIELDS)]
    return {name: [] if name == "scope" else "" for name in added} | first_revision


def states(record: Record, last: int) -> Iterator[State]:
    """Its fields at each revision, from the first."""
    return replayed(record, (changed for (changed,) in _changes_up_to(record.pk, last)))


def replayed(record: Record, revisions: Iterable[State]) -> Iterator[State]:
    """The fields after each of these revisions' changes."""
    state = first_state(record, {})
    for changed in revisions:
        state = dict(state)
        for name, value in changed.items():
            if isinstance(value, dict):
                value = state[name][: value["at"]] + value["put"] + state[name][value["at"] + value["cut"] :]
            state[name] = value
        yield state


def _splice(old: str, new: str) -> dict[str, Any]:
    head, tail = shared_ends(old, new)
    return {"at": head, "cut": len(old) - head - tail, "put": new[head : len(new) - tail]}
