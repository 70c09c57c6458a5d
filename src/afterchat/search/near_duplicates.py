"""Texts that have nearly the same words, found without comparing each with every other."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import chain

# Of all the words that either has, the share that both have.
ALIKE = 0.7
# Where thousands share even their rarest words, as lines from one template do, only the latest are tried.
_MOST_TRIED = 20


def groups(terms: Mapping[str, str]) -> list[list[str]]:
    """Groups of alike texts' names, the largest first. Two texts so alike must share one of their rarest words."""
    counts = Counter(chain.from_iterable(set(text.split()) for text in terms.values()))
    # A word is its place among all from the rarest on, which sorts quickly and is stored once.
    place = {word: at for at, word in enumerate(sorted(counts, key=lambda word: (counts[word], word)))}
    having: defaultdict[int, list[str]] = defaultdict(list)
    kept: dict[str, list[int]] = {}
    found: dict[str, list[str]] = {}
    for name, text in terms.items():
        words = {place[word] for word in text.split()}
        ordered = sorted(words)
        rarest = ordered[: len(words) - math.ceil(ALIKE * len(words)) + 1]
        shared = Counter(chain.from_iterable(having[word][-_MOST_TRIED:] for word in rarest))
        for other, _ in shared.most_common(_MOST_TRIED):
            both = len(words.intersection(kept[other]))
            if both >= ALIKE * (len(words) + len(kept[other]) - both):
                found.setdefault(other, [other]).append(name)
                break
        else:
            kept[name] = ordered
            for word in rarest:
                having[word].append(name)
    return sorted(found.values(), key=len, reverse=True)
