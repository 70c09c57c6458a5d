"""Groups of notes that are on one subject or say the same. Each note is judged against a few likely ones only."""

from collections.abc import Sequence
from typing import NamedTuple

from afterchat.search.comparison import Comparison, Pair
from afterchat.search.subjects import Likeness, Note


class Group(NamedTuple):
    ids: list[int]
    likeness: Likeness


def pairs(notes: Sequence[Note]) -> list[Pair]:
    # Decisions are compared among themselves, as in a search, so that other notes do not take their places.
    decisions = [note for note in notes if note.decides]
    found = Comparison(decisions).pairs(note.id for note in decisions)
    if others := [note.id for note in notes if not note.decides]:
        found += Comparison(notes).pairs(others)
    return sorted(found)


def groups(alike: Sequence[Pair], most: int) -> list[Group]:
    """Join the pairs, the strongest first, into groups of at most so many. No note is in two."""
    group_of: dict[int, frozenset[int]] = {}
    for pair in sorted(alike, key=lambda pair: (-pair.strength, pair.one, pair.other)):
        joined = group_of.get(pair.one, frozenset([pair.one])) | group_of.get(pair.other, {pair.other})
        if len(joined) <= most:
            group_of.update(dict.fromkeys(joined, joined))
    differing = {
        group_of[pair.one]
        for pair in alike
        if pair.likeness == "same_subject" and pair.other in group_of.get(pair.one, ())
    }
    return [Group(sorted(ids), "same_subject" if ids in differing else "duplicate") for ids in set(group_of.values())]
