"""Taking one edit out of a text that others have edited since.

diff-match-patch would apply the reverse patch by a fuzzy match, over words that were written since.
"""

import re
from bisect import bisect_left, bisect_right
from typing import NamedTuple

from afterchat.text.differences import Matcher, shared_ends

# difflib takes quadratic time at worst. Past this it skips the commonest pieces, and then gives up on detail.
_EXACT_PIECES, _MOST_PIECES = 1000, 20_000


class _Hunk(NamedTuple):
    start: int
    end: int
    put: list[str]


def without_edit(before: str, after: str, now: str) -> tuple[str, bool]:
    """`now` less the edit from `before` to `after`, and whether all of it came out. Where the two clash, `now` wins."""
    if now in (after, before):
        return before, True
    lines, is_whole = _merged([text.split("\n") if text else [] for text in (before, after, now)], margin=0)
    if not is_whole:
        # Words that touch belong to one thought, which lines seldom do.
        words, is_clean = _merged([re.findall(r"\s+|\S+", text) for text in (before, after, now)], margin=2)
        if is_clean:
            return "".join(words), True
    return "\n".join(lines), is_whole


def _merged(versions: list[list[str]], margin: int) -> tuple[list[str], bool]:
    before, after, now = versions
    theirs = _hunks(after, now)
    starts, ends = [hunk.start for hunk in theirs], [hunk.end for hunk in theirs]

    def near(hunk: _Hunk) -> list[_Hunk]:
        return theirs[bisect_left(ends, hunk.start - margin) : bisect_right(starts, hunk.end + margin)]

    wanted = [hunk for hunk in _hunks(after, before) if hunk not in near(hunk)]
    free = [hunk for hunk in wanted if not any(_clash(hunk, other, margin) for other in near(hunk))]
    merged, at = list[str](), 0
    # Where both insert at one place, the older words come first.
    for hunk in sorted(free + theirs, key=lambda one: (one.start, one.end)):
        merged += after[at : hunk.start] + hunk.put
        at = hunk.end
    return merged + after[at:], len(free) == len(wanted)


def _clash(ours: _Hunk, theirs: _Hunk, margin: int) -> bool:
    if ours.start - margin < theirs.end and theirs.start - margin < ours.end:
        return True
    if ours.start > theirs.end or theirs.start > ours.end:
        return False
    # Somebody who writes much the same in the same place has put it back in their own words.
    old, new = (set(re.findall(r"\w+", " ".join(hunk.put).lower())) for hunk in (ours, theirs))
    return bool(old) and len(old & new) > len(old) / 2


def _hunks(base: list[str], other: list[str]) -> list[_Hunk]:
    head, tail = shared_ends(base, other)
    old, new = base[head : len(base) - tail], other[head : len(other) - tail]
    if (size := max(len(old), len(new))) > _MOST_PIECES:
        return [_Hunk(head, head + len(old), new)]
    steps = Matcher(old, new, autojunk=size > _EXACT_PIECES).get_opcodes()
    return [
        _Hunk(head + start, head + end, new[first:last]) for tag, start, end, first, last in steps if tag != "equal"
    ]
