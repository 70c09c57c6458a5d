"""Texts that have nearly the same words, found without comparing each with every other."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping

# Of all the words that either has, the share that both have.
ALIKE = 0.7
# Where thousands share even their rarest words, as lines from one template do, only the latest are tried.
_MOST_TRIED = 20


def groups(terms: Mapping[str, str]) -> list[list[str]]:
    """By name, the largest first. Two texts so alike must share one of their rarest words."""
    sets = {name: frozenset(text.split()) for name, text in terms.items()}
    counts = Counter(word for words in sets.values() for word in words)
    having: defaultdict[str, list[str]] = defaultdict(list)
    found: dict[str, list[str]] = {}
    for name, words in sets.items():
        rarest = sorted(words, key=lambda word: (counts[word], word))[: len(words) - math.ceil(ALIKE * len(words)) + 1]
        shared = Counter(other for word in rarest for other in having[word][-_MOST_TRIED:])
        for other, _ in shared.most_common(_MOST_TRIED):
            if (both := len(words & sets[other])) >= ALIKE * (len(words) + len(sets[other]) - both):
                found.setdefault(other, [other]).append(name)
                break
        else:
            for word in rarest:
                having[word].append(name)
    return sorted(found.values(), key=len, reverse=True)
