"""Conditions on a passage's words that an index can test, so that only passages of some weight need be read.

An index that cannot rank can still intersect. "Words that weigh at least so much together" is written out in ANDs and
ORs. The threshold starts high, and is lowered until the passages that were left out can no longer matter.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from afterchat.search.bm25 import Scorer

# Weights are rounded up to so many parts of their total, so that there are few different sums.
_PARTS = 200
# An index takes longer over a condition, the more words it names. A longer one is replaced by one that lets more pass.
_MOST_NAMED = 60


class Condition(NamedTuple):
    """A passage must have one of the terms, and meet one of the further conditions if there are any."""

    terms: frozenset[str]
    further: "list[Condition]"


class _TooLong(Exception):
    pass


class Thresholds:
    """A threshold is a whole number of parts. At 1, any one word is enough."""

    def __init__(self, scorer: Scorer) -> None:
        self._groups = sorted(scorer.weights, key=scorer.weights.__getitem__, reverse=True)
        self._part = sum(scorer.weights.values()) / _PARTS
        self._weights = [math.ceil(scorer.weights[group] / self._part) for group in self._groups]
        self._weight_from = list(accumulate(reversed(self._weights)))[::-1]
        # How many passages would have each sum, if words had nothing to do with one another.
        passages = {0: float(scorer.chunks)}
        for group, weight in zip(self._groups, self._weights, strict=True):
            chance = min(scorer.holders(group) / scorer.chunks, 1)
            after: defaultdict[int, float] = defaultdict(float)
            for total, count in passages.items():
                after[total] += count * (1 - chance)
                after[total + weight] += count * chance
            passages = after
        self._sums = sorted(passages, reverse=True)
        self._reaching = dict(zip(self._sums, accumulate(passages[total] for total in self._sums), strict=True))

    def expected(self, threshold: int) -> float:
        """How many passages would reach it by chance. More do, since words of one subject come together."""
        return max(count for total, count in self._reaching.items() if total >= threshold)

    def reached_by(self, passages: float) -> int:
        """The highest threshold that so many passages would reach by chance."""
        return next((total for total in self._sums if total and self._reaching[total] >= passages), 1)

    def above(self, weight: float) -> int:
        """The highest threshold that every passage reaches whose words weigh more than this."""
        return min((total for total in self._sums if total * self._part > weight), default=self._sums[0])

    def is_lowest(self, threshold: int) -> bool:
        return threshold <= self._weights[-1]

    def conditions(self, threshold: int) -> list[Condition]:
        """Every passage that reaches the threshold meets one of these. With many words, some others do too."""
        return [self._longest(first, threshold) for first in self._possible_firsts(0, threshold)]

    def _possible_firsts(self, start: int, needed: int) -> list[int]:
        """The words that could be a passage's heaviest from `start` on, if those must weigh so much together."""
        if needed <= 0:
            return []
        return [at for at in range(start, len(self._groups)) if self._weight_from[at] >= needed]

    def _longest(self, first: int, needed: int) -> Condition:
        condition = self._condition(first, needed, 1, iter(self._groups))
        for depth in range(2, len(self._groups)):
            try:
                deeper = self._condition(first, needed, depth, iter(range(_MOST_NAMED)))
            except _TooLong:
                break
            if deeper == condition:
                break
            condition = deeper
        return condition

    def _condition(self, first: int, needed: int, depth: int, allowance: Iterator[object]) -> Condition:
        """Require one word, and up to `depth` lighter ones. Each word that is named uses up one of the allowance."""
        if next(allowance, None) is None:
            raise _TooLong
        needed -= self._weights[first]
        following = self._possible_firsts(first + 1, needed) if depth else []
        return Condition(self._groups[first], [self._condition(at, needed, depth - 1, allowance) for at in following])
