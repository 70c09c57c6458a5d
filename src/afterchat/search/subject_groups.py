"""Groups of notes that are on one subject or say the same. Each note is judged against a few likely ones only."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from afterchat.search import near_duplicates, subjects
from afterchat.search.subjects import CROWD, Likeness, Note

# How many are tried for each note, by words and again by meaning. It is enough to tell a crowd.
TRIED = CROWD + 4
_MOST_WITH_A_WORD = 100
_ROWS_AT_ONCE = 256


class Pair(NamedTuple):
    one: int
    other: int
    likeness: Likeness
    strength: float


class Group(NamedTuple):
    ids: list[int]
    likeness: Likeness


def pairs(notes: Sequence[Note]) -> list[Pair]:
    proposed = chain(_by_subject(notes), _by_all_words(notes), _by_meaning(notes))
    found = []
    for first, second in sorted({(min(pair), max(pair)) for pair in proposed}):
        if alike := subjects.likeness(notes[first], notes[second]):
            found.append(Pair(notes[first].id, notes[second].id, *alike))
    partners = Counter(end for pair in found if pair.likeness == "same_subject" for end in pair[:2])
    return [
        pair for pair in found if pair.likeness == "duplicate" or max(partners[pair.one], partners[pair.other]) <= CROWD
    ]


def groups(alike: Sequence[Pair], most: int) -> list[Group]:
    """Join the pairs, the strongest first, into groups of at most so many. No note is in two."""
    group_of: dict[int, frozenset[int]] = {}
    for pair in sorted(alike, key=lambda pair: -pair.strength):
        joined = group_of.get(pair.one, frozenset([pair.one])) | group_of.get(pair.other, {pair.other})
        if len(joined) <= most:
            group_of.update(dict.fromkeys(joined, joined))
    differing = {
        group_of[pair.one]
        for pair in alike
        if pair.likeness == "same_subject" and pair.other in group_of.get(pair.one, ())
    }
    return [Group(sorted(ids), "same_subject" if ids in differing else "duplicate") for ids in set(group_of.values())]


def likeliest(shared: Counter[int], size_of: Callable[[int], int]) -> list[int]:
    """Choose the titles to try, given how many words each shares with one title, and how many it has."""
    return sorted(shared, key=lambda other: (shared[other] ** 2 / size_of(other), other), reverse=True)[:TRIED]


def _by_subject(notes: Sequence[Note]) -> Iterator[tuple[int, int]]:
    sizes = [len(note.subject.stems) for note in notes]
    # Decisions have lists of their own, so that other notes do not take their places.
    having: defaultdict[tuple[str, bool], list[int]] = defaultdict(list)
    for at, note in enumerate(notes):
        keys = [(stem, note.decides) for stem in note.subject.stems]
        shared = Counter(chain.from_iterable(having[key][-_MOST_WITH_A_WORD:] for key in keys))
        yield from ((other, at) for other in likeliest(shared, sizes.__getitem__))
        for key in keys:
            having[key].append(at)


def _by_all_words(notes: Sequence[Note]) -> Iterator[tuple[int, int]]:
    stems = {str(at): " ".join(note.words.stems) for at, note in enumerate(notes) if note.words.stems}
    for group in near_duplicates.groups(stems):
        yield from zip(map(int, group), map(int, group[1:]), strict=False)


def _by_meaning(notes: Sequence[Note]) -> Iterator[tuple[int, int]]:
    places = [at for at, note in enumerate(notes) if note.vector is not None]
    if len(places) < 2:
        return
    import numpy as np

    from afterchat.search.meaning.matrix import best_first

    vectors = np.array([notes[at].vector for at in places])
    for start in range(0, len(places), _ROWS_AT_ONCE):
        for row, cosines in enumerate(vectors[start : start + _ROWS_AT_ONCE] @ vectors.T, start):
            yield from ((places[row], places[near]) for near in best_first(cosines, TRIED).tolist() if near != row)
