"""Whether two records say nearly the same. docs/measurements.md has the hits and false alarms."""

import math
from collections.abc import Callable, Iterable, Mapping

from afterchat.search import query

ALIKE_BY_WORDS = 0.4
ALIKE_BY_TITLE = 0.8
ALIKE_BY_MEANING = 0.55
# Where many records are about one thing, all of them are close. A twin stands this far out from the tenth nearest.
_STANDING_OUT = 0.3
# The same two for a ModernBERT, to which texts on one subject are closer.
_OF_A_MODERNBERT = 0.7, 0.35
# How much shared words add to closeness of meaning.
_HELP = 0.3


def by_words(weights: Mapping[frozenset[str], float], terms: set[str], length: int, other_length: int) -> float:
    """The share of one text's weight that another has. A longer text has many words by chance, and counts for less."""
    shared = sum(weight for group, weight in weights.items() if not group.isdisjoint(terms))
    # As if it had one more word, which is not shared: two of three words are no evidence, but twenty of thirty are.
    total = sum(weights.values()) + max(weights.values(), default=1)
    return shared / total * min(math.sqrt(length / max(other_length, 1)), 1)


def title_judge(title: str, languages: list[str]) -> Callable[[str, set[str]], float]:
    """Make a function that says how much another title, given with its passage's terms, shares with this one."""
    ours = query.parse(title, languages).groups

    def judge(other: str, terms: set[str]) -> float:
        # The passage has its title's terms, so this rules most out without analysing the title.
        if sum(not group.isdisjoint(terms) for group in ours) < ALIKE_BY_TITLE**2 * len(ours):
            return 0
        theirs = query.parse(other, languages).groups
        shared = sum(any(not group.isdisjoint(candidate) for candidate in theirs) for group in ours)
        return min(shared, len(theirs)) / math.sqrt(len(ours) * len(theirs) or 1)

    return judge


def bar(closenesses: Iterable[float], *, is_modernbert: bool) -> float:
    """How close in meaning a record must be, given the nearest ones."""
    least, standing_out = _OF_A_MODERNBERT if is_modernbert else (ALIKE_BY_MEANING, _STANDING_OUT)
    nearest = sorted(closenesses, reverse=True)
    if len(nearest) < 10:
        return least
    return max(least, min(nearest[9] + standing_out, 0.9))


def degree(words: float, title: float, closeness: float, bar: float, same_language: bool) -> float:
    """How alike two records are. From 1 up, they count as alike."""
    meaning = closeness + _HELP * (words if same_language else max(words, closeness / 2))
    return max(words / ALIKE_BY_WORDS, title / ALIKE_BY_TITLE, meaning / bar)
