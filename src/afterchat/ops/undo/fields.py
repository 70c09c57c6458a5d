"""A record's own fields as they would be without an agent's revisions."""

from dataclasses import dataclass, field
from typing import Any

from afterchat.domain import limits, long_texts
from afterchat.ops.undo.agent_events import Past
from afterchat.store import splices
from afterchat.store.models import Event, Record
from afterchat.store.splices import State
from afterchat.text import reverting

_LISTS = ("tags", "acceptance")


@dataclass
class _Edit:
    """An unbroken run of the agent's revisions."""

    first: int
    before: State
    after: State


@dataclass
class _Others:
    """The last revision in which somebody else set a field, added or removed an item, or left a text just so."""

    last: dict[tuple[str, object], int] = field(default_factory=dict)

    def note(self, number: int, before: State, after: State) -> None:
        for name in (name for name in before if before[name] != after[name]):
            if name in _LISTS:
                marks: set[object] = {*map(_words, before[name])} ^ {*map(_words, after[name])}
            else:
                marks = {hash(after[name]) if name in long_texts.NAMES else None}
            # A reason belongs to its status.
            self.last |= {(name.replace("reason", "status"), mark): number for mark in marks}

    def since(self, edit: _Edit, name: str, mark: object = None) -> bool:
        return self.last.get((name.replace("reason", "status"), mark), 0) > edit.first


def without(record: Record, past: Past) -> tuple[State, dict[str, int]]:
    """Give the fields without the agent's edits. Also name those where some stays, with the revision before it."""
    edits, others = _replayed(record, past)
    state = splices.state_of(record)
    kept = {}
    for edit in reversed(edits):
        for name in (name for name in state if edit.before[name] != edit.after[name]):
            state[name], is_whole = _reversed(name, edit, state[name], others)
            if not is_whole:
                kept[name] = edit.first - 1
    return state, kept


def _revision(event: Event) -> int:
    return 1 if "note_digest" in event.facts else int(event.facts.get("revision", 0))


def _replayed(record: Record, past: Past) -> tuple[list[_Edit], _Others]:
    mine, theirs = {*map(_revision, past.mine)} - {0}, {*map(_revision, past.theirs)}
    edits: list[_Edit] = []
    others = _Others()
    previous = State()
    for number, state in enumerate(splices.states(record, record.revision if mine else 0), 1):
        if number in mine and number - 1 in mine:
            edits[-1].after = state
        elif number in mine:
            edits.append(_Edit(number, previous, state))
        elif number in theirs:
            others.note(number, previous, state)
        previous = state
    # Taking a claim over makes no revision, and rests on the status all the same.
    claimed = max((event.number for event in past.theirs if event.kind == "task_started"), default=0)
    reached = max((_revision(event) + 1 for event in past.mine if event.number < claimed), default=0)
    others.last["status", None] = max(others.last.get(("status", None), 0), reached)
    # An edit that made the record has nothing to go back to.
    return [edit for edit in edits if edit.before], others


def _words(item: Any) -> str:
    return str(item["text"] if isinstance(item, dict) else item)


def _reversed(name: str, edit: _Edit, now: Any, others: _Others) -> tuple[Any, bool]:
    before, after = edit.before[name], edit.after[name]
    if name in long_texts.NAMES:
        if others.since(edit, name, hash(before)):
            return now, True  # Somebody has put it back already.
        text, is_whole = reverting.without_edit(before, after, now)
        return (text, is_whole) if len(text.encode()) <= limits.TEXT_BYTES else (now, False)
    if name in _LISTS:
        theirs = [one for one in (*before, *after) if others.since(edit, name, _words(one))]
        items = [one for one in now if one in before or one not in after or one in theirs]
        items += [one for one in before if one not in (*after, *now, *theirs)]
        items.sort(key=None if name == "tags" else lambda one: before.index(one) if one in before else len(before))
        return (items, True) if len(items) <= (limits.TAGS if name == "tags" else limits.CRITERIA) else (now, False)
    return (before, True) if now == after and not others.since(edit, name) else (now, now == before)
