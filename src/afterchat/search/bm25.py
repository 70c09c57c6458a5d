"""Scoring by words. A database only proposes passages; scoring them here makes both rank alike."""

import math
from collections.abc import Mapping

from afterchat.search.query import Query

K1 = 1.2
B = 0.75


class Scorer:
    def __init__(self, query: Query, frequencies: Mapping[str, int], chunks: int, words: int) -> None:
        self.average_length = max(words, 1) / max(chunks, 1)
        self.weights: dict[frozenset[str], float] = {}
        # The most that a passage of average length scores by having each word once.
        self.full_score = 0.0
        for group in query.groups:
            holders = min(max(frequencies.get(term, 0) for term in group), chunks)
            # Lucene's form stays positive for a word that most passages have, as in a store of three notes.
            weight = math.log(1 + (chunks - holders + 0.5) / (holders + 0.5))
            self.full_score += weight
            if holders:
                self.weights[frozenset(term for term in group if frequencies.get(term))] = weight
        self._terms = set[str]().union(*self.weights)

    def score(self, terms: str, length: int) -> float:
        found = [term for term in terms.split() if term in self._terms]
        damping = K1 * (1 - B + B * length / self.average_length)
        total = 0.0
        for group, weight in self.weights.items():
            if not group.isdisjoint(found):
                count = max(map(found.count, group))
                total += weight * count * (K1 + 1) / (count + damping)
        return total
