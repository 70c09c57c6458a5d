"""The notes that are like each note of a set. Which is nearest, and which words are rare, depends on the whole set.

Two notes are paired if `subjects.py` finds them duplicates or on one subject, if they are decisions whose meaning
stands out from the rest, or if saving one would name the other as similar. A decision is often missed if it is nearer
in meaning to one on another subject, or shares no word with its rival: "We target Java 17" and "Require JDK 21".
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from afterchat.search import query, similarity, subjects
from afterchat.search.bm25 import Scorer
from afterchat.search.subjects import Likeness, Note

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Vector

# A note that is like more than so many was written from a template, as they were.
CROWD = 8
# How many are tried for each note: by its title, by its rarest words and by meaning. It is enough to tell a crowd.
TRIED = CROWD + 4
# Of the notes with a word, only so many before and after a note are counted.
_WITHIN = 100
_ROWS_AT_ONCE = 256
# A note's usual closeness to others is that of its tenth nearest, and at least this.
_USUAL_PLACE, _LEAST_USUAL = 10, 0.2
# How far above that two decisions must be: if one's text names the other's subject, and if nothing does.
_STANDING_OUT_IF_NAMED, _STANDING_OUT = 0.2, 0.3

# Below this closeness and this share of words, no pair reaches the hint's thresholds in practice.
_LEAST_HINTED_CLOSENESS, _LEAST_HINTED_SHARE = 0.4, 0.3


class Pair(NamedTuple):
    one: int
    other: int
    likeness: Likeness
    strength: float


class _Match(NamedTuple):
    likeness: Likeness
    strength: float
    # Whether it holds even in a crowd.
    is_sure: bool


class Comparison:
    """It judges a note only when asked, and remembers the answer. Inside, a note is known by its place."""

    def __init__(self, notes: Sequence[Note]) -> None:
        self._notes = notes
        self._place_of = {note.id: at for at, note in enumerate(notes)}
        self._with_subject = _places_by_word(note.subject.stems for note in notes)
        self._with_term = _places_by_word(note.terms for note in notes)
        self._frequencies = {term: len(places) for term, places in self._with_term.items()}
        self._embedded = [at for at, note in enumerate(notes) if note.vector is not None]
        self._known_nearest: dict[int, dict[int, float]] = {}
        self._known_matches: dict[int, dict[int, _Match]] = {}
        self._known_judges: dict[int, Callable[[Note], bool]] = {}

    def pairs(self, ids: Iterable[int]) -> list[Pair]:
        """Pair each of these notes with those that are on its subject or say the same."""
        places = [self._place_of[one] for one in ids if one in self._place_of]
        self._find_nearest(places)
        found: dict[tuple[int, int], Pair] = {}
        for at in places:
            for other, match in self._matches(at).items():
                if match.is_sure or not (self._is_in_a_crowd(at) or self._is_in_a_crowd(other)):
                    first, second = sorted((self._notes[at].id, self._notes[other].id))
                    found.setdefault((first, second), Pair(first, second, match.likeness, match.strength))
        return sorted(found.values())

    def takes_up(self, newer: int, older: int) -> bool:
        """Whether a pair, given by its ids, is sure enough to be mentioned to somebody who has not asked."""
        return subjects.takes_up(self._notes[self._place_of[newer]], self._notes[self._place_of[older]])

    def _is_in_a_crowd(self, at: int) -> bool:
        return sum(not match.is_sure for match in self._matches(at).values()) > CROWD

    def _matches(self, at: int) -> dict[int, _Match]:
        if at not in self._known_matches:
            tried = {*self._by_subject(at), *self._by_rare_words(at), *self._nearest(at)}
            judged = {other: self._match(at, other) for other in tried}
            self._known_matches[at] = {other: match for other, match in judged.items() if match}
        return self._known_matches[at]

    def _match(self, at: int, other_at: int) -> _Match | None:
        one, other = self._notes[at], self._notes[other_at]
        if alike := subjects.likeness(one, other):
            likeness, strength = alike
            return _Match(likeness, strength, is_sure=likeness == "duplicate")
        strength = subjects.closeness(one, other) or 0
        both_decide = one.decides and other.decides
        if both_decide and self._stand_out(at, other_at):
            return _Match("same_subject", strength, is_sure=False)
        if not _are_worth_weighing(one, other, strength):
            return None
        # Both ways round, since words are no longer as rare as they were when the later note was saved.
        if not (self._hint_judge(at)(other) or self._hint_judge(other_at)(one)):
            return None
        may_conflict = both_decide or subjects.differ_in_a_value(one, other)
        return _Match("same_subject" if may_conflict else "duplicate", strength, is_sure=False)

    def _stand_out(self, at: int, other_at: int) -> bool:
        """Whether two decisions are much closer in meaning to each other than to the rest."""
        one, other = self._notes[at], self._notes[other_at]
        close = subjects.closeness(one, other)
        if close is None:
            return False
        is_nearest = [self._is_nearest(at, to=other_at), self._is_nearest(other_at, to=at)]
        margin = close - (self._usual(at) + self._usual(other_at)) / 2
        if all(is_nearest) and margin >= _STANDING_OUT:
            return True
        return any(is_nearest) and margin >= _STANDING_OUT_IF_NAMED and subjects.one_names_the_other(one, other)

    def _is_nearest(self, at: int, *, to: int) -> bool:
        return next(iter(self._nearest(to)), None) == at

    def _usual(self, at: int) -> float:
        closenesses = list(self._nearest(at).values())
        if len(closenesses) < _USUAL_PLACE:
            return _LEAST_USUAL
        return max(closenesses[_USUAL_PLACE - 1], _LEAST_USUAL)

    def _hint_judge(self, at: int) -> Callable[[Note], bool]:
        """Make a function that says whether saving this note would name another as similar."""
        if at in self._known_judges:
            return self._known_judges[at]
        note = self._notes[at]
        asked = query.parse(f"{note.title}\n{note.text}", [])
        weights = Scorer(asked, self._frequencies, len(self._notes), words=0).weights
        by_title = similarity.title_judge(note.title, [])
        bar = similarity.bar(self._nearest(at).values(), is_modernbert=note.is_from_modernbert)

        def is_hinted(other: Note) -> bool:
            words = similarity.by_words(weights, other.terms, asked.length, other.passage.length)
            title = by_title(other.title, other.terms)
            close = subjects.closeness(note, other) or 0
            return similarity.degree(words, title, close, bar, other.passage.language == asked.language) >= 1

        self._known_judges[at] = is_hinted
        return is_hinted

    def _by_subject(self, at: int) -> list[int]:
        shared = _counted_around(at, (self._with_subject[stem] for stem in self._notes[at].subject.stems))

        def rank(other: int) -> tuple[float, int]:
            return shared[other] ** 2 / len(self._notes[other].subject.stems), other

        return sorted(shared, key=rank, reverse=True)[:TRIED]

    def _by_rare_words(self, at: int) -> list[int]:
        also_elsewhere = sorted(term for term in self._notes[at].terms if self._frequencies[term] > 1)
        rarest = sorted(also_elsewhere, key=self._frequencies.__getitem__)[:TRIED]
        shared = _counted_around(at, (self._with_term[term] for term in rarest))
        return [other for other, _ in shared.most_common(TRIED)]

    def _nearest(self, at: int) -> dict[int, float]:
        """Give the notes that are nearest in meaning, each with its closeness, the nearest first."""
        if at not in self._known_nearest:
            self._find_nearest([at])
        return self._known_nearest.get(at, {})

    def _find_nearest(self, places: list[int]) -> None:
        wanted = [at for at in places if self._notes[at].vector is not None and at not in self._known_nearest]
        if not wanted:
            return
        import numpy as np

        from afterchat.search.meaning.matrix import best_first

        vectors, zeros = self._vectors_and_zeros
        for start in range(0, len(wanted), _ROWS_AT_ONCE):
            batch = wanted[start : start + _ROWS_AT_ONCE]
            own = np.array([self._notes[at].vector for at in batch])
            for at, cosines in zip(batch, own @ vectors.T, strict=True):
                zero = (self._notes[at].zero + zeros) / 2
                closenesses = zero + cosines * (1 - zero)
                best = best_first(closenesses, TRIED + 1).tolist()
                nearest = {self._embedded[row]: float(closenesses[row]) for row in best}
                nearest.pop(at, None)
                self._known_nearest[at] = nearest

    @cached_property
    def _vectors_and_zeros(self) -> "tuple[Vector, Vector]":
        import numpy as np

        embedded = [self._notes[at] for at in self._embedded]
        return np.array([note.vector for note in embedded]), np.array([note.zero for note in embedded], np.float32)


def _are_worth_weighing(one: Note, other: Note, closeness: float) -> bool:
    """Rule out most pairs before the hint's test, which takes much longer."""
    if closeness >= _LEAST_HINTED_CLOSENESS:
        return True
    if 2 * len(one.subject.stems & other.subject.stems) >= max(len(one.subject.stems), len(other.subject.stems)):
        return True
    return len(one.terms & other.terms) >= _LEAST_HINTED_SHARE * min(len(one.terms), len(other.terms))


def _places_by_word(words_of_each: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for at, words in enumerate(words_of_each):
        for word in words:
            found[word].append(at)
    return found


def _counted_around(at: int, lists: Iterable[list[int]]) -> Counter[int]:
    """Count how many of the lists of places have each other place."""
    stretches = []
    for places in lists:
        own = bisect_left(places, at)
        stretches.append(places[max(own - _WITHIN, 0) : own + _WITHIN])
    counted = Counter(chain.from_iterable(stretches))
    del counted[at]
    return counted
