"""Texts that have nearly the same words, found without comparing each with every other.

Put each text's words in one order, from the rarest on. Two texts that are alike then share several of their first few
words, and other texts hardly ever do. This is known as a prefix filter.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import chain, count

# Of all the words that either has, the share that both have.
ALIKE = 0.7
# So a text shares at least this much of its words with one that is alike and no shorter.
_SHARED_WITH_LONGER = 2 * ALIKE / (1 + ALIKE)
# Two texts are compared if they share so many of their first words.
_CLUES = 3
# Where thousands share even their rarest words, as lines from one template do, only some of them are tried.
_MOST_WITH_A_WORD, _MOST_TRIED = 200, 20
# Any order of words finds the same groups, and a rough one is nearly as quick. So only so many texts are counted.
_COUNTED = 5000


def groups(terms: Mapping[str, str]) -> list[list[str]]:
    """Groups of alike texts' names, the largest first. Each has its names in the order in which they were given."""
    texts = _rarest_first(list(terms.values()))
    having: defaultdict[int, list[int]] = defaultdict(list)
    found: dict[int, list[int]] = {}
    for at in sorted(range(len(texts)), key=lambda at: len(texts[at])):
        words = texts[at]
        shared = Counter(chain.from_iterable([having[word][-_MOST_WITH_A_WORD:] for word in _first(words, ALIKE)]))
        twin = _twin(words, shared, texts)
        if twin is None:
            for word in _first(words, _SHARED_WITH_LONGER):
                having[word].append(at)
        else:
            found.setdefault(twin, [twin]).append(at)
    names = list(terms)
    ordered = sorted(map(sorted, found.values()), key=lambda group: (-len(group), group))
    return [[names[at] for at in group] for group in ordered]


def _rarest_first(texts: list[str]) -> list[list[int]]:
    """Each text's different words, as numbers that sort from the rarest on."""
    sample = texts[:: len(texts) // _COUNTED + 1]
    counts = Counter(chain.from_iterable(set(text.split()) for text in sample))
    # A word that the sample lacks comes before all that it has.
    place: defaultdict[str, int] = defaultdict(count(-1, -1).__next__)
    place.update((word, at) for at, word in enumerate(sorted(sorted(counts), key=counts.__getitem__)))
    return [sorted(set(map(place.__getitem__, text.split()))) for text in texts]


def _first(words: list[int], share: float) -> list[int]:
    """The start of the words, which has `_CLUES` of any such share of them."""
    return words[: len(words) - int(share * len(words)) + _CLUES]


def _twin(words: list[int], shared: Counter[int], texts: list[list[int]]) -> int | None:
    """Find a text that is alike, given how many first words each shares with these."""
    needed = min(_CLUES, int(ALIKE * len(words)))
    if max(shared.values(), default=0) < needed:
        return None
    own = set(words)
    likely = [other for other, clues in shared.items() if clues >= needed]
    for other in sorted(likely, key=shared.__getitem__, reverse=True)[:_MOST_TRIED]:
        both = len(own.intersection(texts[other]))
        if both >= ALIKE * (len(words) + len(texts[other]) - both):
            return other
    return None
