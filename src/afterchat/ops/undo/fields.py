"""A record's own fields as they would be without an agent's revisions."""

from collections.abc import Iterator
from typing import Any

from afterchat.ops.undo import merge
from afterchat.ops.undo.past import Past
from afterchat.schemas import limits
from afterchat.store import splices
from afterchat.store.models import Event, Record
from afterchat.store.splices import State

_TEXTS = ("body", "context", "direction")


def without(record: Record, past: Past) -> tuple[State, dict[str, int]]:
    """And the fields in which some of its edit stays, each with the revision that came before that edit."""
    state, kept = splices.state_of(record), {}
    later = [(event.facts.get("revision", 0), event.facts.get("fields", ["status"])) for event in past.theirs]
    for first, before, after in reversed(list(_runs(record, _revisions(past.mine)))):
        touched = {name for number, names in later if number > first for name in names}
        # A reason belongs to its status.
        touched |= {"reason"} if "status" in touched else {"status"} if "reason" in touched else set()
        for name in state:
            if before[name] != after[name]:
                state[name], is_whole = _reversed(name, before[name], after[name], state[name], name in touched)
                if not is_whole:
                    kept[name] = first - 1
    return state, kept


def _revisions(events: list[Event]) -> set[int]:
    return {1 if "note_digest" in event.facts else event.facts.get("revision", 0) for event in events}


def _runs(record: Record, mine: set[int]) -> Iterator[tuple[int, State, State]]:
    """Each unbroken run of these revisions, as one edit. One that made the record has nothing to go back to."""
    first, before, previous = 0, State(), State()
    for number, state in enumerate(splices.states(record, max(mine, default=0)), 1):
        if number in mine and not first:
            first, before = number, previous
        if first and number + 1 not in mine:
            if before:
                yield first, before, state
            first = 0
        previous = state


def _reversed(name: str, before: Any, after: Any, now: Any, is_touched: bool) -> tuple[Any, bool]:
    if name in _TEXTS:
        text, is_whole = merge.without_edit(before, after, now)
        return (text, is_whole) if len(text.encode()) <= limits.TEXT_BYTES else (now, False)
    if name in ("tags", "acceptance"):
        lost = [one for one in before if one not in after and one not in now]
        if name == "acceptance":
            # Written again, a criterion has a new number.
            lost = [one for one in lost if all(one["text"] != other["text"] for other in now if other not in after)]
        items = [one for one in now if one in before or one not in after] + lost
        if name == "tags":
            return (sorted(items), True) if len(items) <= limits.TAGS else (now, False)
        items.sort(key=lambda one: before.index(one) if one in before else len(before))
        return (items, True) if len(items) <= limits.CRITERIA else (now, False)
    return (before, True) if now == after and not is_touched else (now, now == before)
