"""Scoring by words. A database only proposes passages; scoring them here makes both rank alike."""

import copy
import math
from collections.abc import Mapping

from afterchat.search.query import Query

# Anserini's defaults. Passages are of much the same length, so length says little about them.
K1 = 0.9
B = 0.4
# Past so many matches, the commonest words, up to this share of the query's weight, no longer bring in passages alone.
_FEW = 3000
_DISPENSABLE = 1 / 3


class Scorer:
    def __init__(self, query: Query, frequencies: Mapping[str, int], chunks: int, words: int) -> None:
        self.frequencies = frequencies
        self.chunks = max(chunks, 1)
        self.average_length = max(words, 1) / self.chunks
        self.weights: dict[frozenset[str], float] = {}
        self.full_score = 0.0
        self.unseen = math.log(1 + (chunks + 0.5) / 0.5)
        self.rare = math.log(1 + (chunks - 0.5) / 1.5)
        for group in query.groups:
            holders = min(max(frequencies.get(term, 0) for term in group), chunks)
            # Lucene's form stays positive for a word that most passages have, as in a store of three notes.
            weight = math.log(1 + (chunks - holders + 0.5) / (holders + 0.5))
            self.full_score += weight
            if holders:
                self.weights[frozenset(term for term in group if frequencies.get(term))] = weight
        self._terms = set[str]().union(*self.weights)

    def holders(self, group: frozenset[str]) -> int:
        """How many passages have one of the query's words, by its commonest form."""
        return max(self.frequencies[term] for term in group)

    def matches(self) -> int:
        """About how many passages have any of the words."""
        return min(sum(map(self.holders, self.weights)), self.chunks)

    def rarest(self, occurrences: int) -> "Scorer":
        """A copy with only the rarest words, as many as are in so many passages between them."""
        narrowed = copy.copy(self)
        narrowed.weights = {}
        for group in sorted(self.weights, key=self.weights.__getitem__, reverse=True):
            term = max(sorted(group), key=self.frequencies.__getitem__)
            occurrences -= self.frequencies[term]
            if occurrences < 0:
                break
            narrowed.weights[frozenset([term])] = self.weights[group]
        return narrowed

    def forget_all_but(self, terms: set[str]) -> None:
        """Count the words that are not among these as if no passage had them."""
        for group in [group for group in self.weights if group.isdisjoint(terms)]:
            self.full_score += self.unseen - self.weights.pop(group)

    def take_for_rare_all_but(self, terms: set[str]) -> None:
        """Weigh the words that are not among these as if only one passage had them."""
        self.weights = {group: self.rare if group.isdisjoint(terms) else one for group, one in self.weights.items()}

    def essential(self, at_least: float) -> set[str]:
        """The terms of which a good passage has at least one, or none if all may as well be scored.

        Most of a large query's time goes on passages that have only its commonest words, and so cannot be the best.
        The terms are chosen so that `at_least` so many passages have one.
        """
        kept = sorted(self.weights, key=self.weights.__getitem__, reverse=True)
        sizes = [self.holders(group) for group in kept]
        spare = _DISPENSABLE * sum(self.weights.values())
        while sum(sizes[: len(kept)]) > _FEW and spare > self.weights[kept[-1]]:
            if sum(sizes[: len(kept) - 1]) < at_least:
                break
            spare -= self.weights[kept.pop()]
        return set[str]().union(*kept) if len(kept) < len(self.weights) else set()

    def share(self, terms: str, length: int) -> float:
        """The BM25 score, over what a passage of average length gets for having each word once."""
        found = list(filter(self._terms.__contains__, terms.split()))
        damping = K1 * (1 - B + B * length / self.average_length)
        total = 0.0
        for group, weight in self.weights.items():
            if not group.isdisjoint(found):
                count = max(map(found.count, group))
                total += weight * count * (K1 + 1) / (count + damping)
        return total / (self.full_score or 1)
