"""difflib's matching, which takes cubic time at worst, with a bound on its effort."""

from difflib import Match, SequenceMatcher
from itertools import accumulate
from typing import Any

# About a second's worth.
_MOST_COMPARISONS = 10_000_000


class Matcher(SequenceMatcher[str]):
    """What is still unmatched when the effort is spent counts as replaced, which is coarse but true."""

    def __init__(self, old: list[str], new: list[str], *, autojunk: bool = True) -> None:
        super().__init__(None, old, new, autojunk)
        places: dict[str, list[int]] = vars(self)["b2j"]
        self.effort_to = [0, *accumulate(1 + len(places.get(piece, ())) for piece in old)]
        self.left = _MOST_COMPARISONS

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        if (effort := self.effort_to[-1 if ahi is None else ahi] - self.effort_to[alo]) > self.left:
            return Match(alo, blo, 0)
        self.left -= effort
        return super().find_longest_match(alo, ahi, blo, bhi)


def shared_ends(old: Any, new: Any) -> tuple[int, int]:
    head = _shared_start(old, new)
    return head, _shared_start(old[head:][::-1], new[head:][::-1])


def _shared_start(one: Any, other: Any) -> int:
    # Halving compares slices in C; a loop over a million characters would hold the write lock for long.
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low
