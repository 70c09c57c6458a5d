"""difflib's matching, which takes cubic time at worst, with a bound on its effort."""

from difflib import Match, SequenceMatcher
from itertools import accumulate
from typing import Any, NamedTuple

# About a second's worth.
_MOST_COMPARISONS = 10_000_000
# Past so many pieces, difflib skips the commonest.
_EXACT_PIECES = 1000


class Hunk(NamedTuple):
    start: int
    end: int
    put: list[str]


class Matcher(SequenceMatcher[str]):
    """A matcher that counts as replaced whatever is unmatched when its effort is spent."""

    def __init__(self, old: list[str], new: list[str], *, autojunk: bool = True) -> None:
        super().__init__(None, old, new, autojunk)
        places: dict[str, list[int]] = vars(self)["b2j"]
        self.effort_to = [0, *accumulate(1 + len(places.get(piece, ())) for piece in old)]
        self.left = _MOST_COMPARISONS

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        effort = self.effort_to[-1 if ahi is None else ahi] - self.effort_to[alo]
        if effort > self.left:
            return Match(alo, blo, 0)
        self.left -= effort
        return super().find_longest_match(alo, ahi, blo, bhi)


def hunks(base: list[str], edited: list[str], most_pieces: int | None = None) -> list[Hunk]:
    """The replacements that turn `base` into `edited`. A change of more than `most_pieces` is one hunk."""
    head, tail = shared_ends(base, edited)
    old = base[head : len(base) - tail]
    new = edited[head : len(edited) - tail]
    size = max(len(old), len(new))
    if most_pieces and size > most_pieces:
        return [Hunk(head, head + len(old), new)]
    steps = Matcher(old, new, autojunk=size > _EXACT_PIECES).get_opcodes()
    return [Hunk(head + start, head + end, new[first:last]) for tag, start, end, first, last in steps if tag != "equal"]


def shared_ends(old: Any, new: Any) -> tuple[int, int]:
    head = _shared_start(old, new)
    return head, _shared_start(old[head:][::-1], new[head:][::-1])


def _shared_start(one: Any, other: Any) -> int:
    # Halving compares slices in C; a loop over a million characters would hold the write lock for long.
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if one[low:middle] == other[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low
