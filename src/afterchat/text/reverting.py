"""Taking one edit out of a text that others have edited since.

diff-match-patch would apply the reverse patch by a fuzzy match, over words that were written since.
"""

import re
from bisect import bisect_left, bisect_right

from afterchat.text.differences import Hunk, hunks

# difflib takes quadratic time at worst.
_MOST_PIECES = 20_000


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
    theirs = hunks(after, now, _MOST_PIECES)
    starts = [hunk.start for hunk in theirs]
    ends = [hunk.end for hunk in theirs]

    def near(hunk: Hunk) -> list[Hunk]:
        return theirs[bisect_left(ends, hunk.start - margin) : bisect_right(starts, hunk.end + margin)]

    wanted = [hunk for hunk in hunks(after, before, _MOST_PIECES) if hunk not in near(hunk)]
    free = [hunk for hunk in wanted if not any(_clash(hunk, other, margin) for other in near(hunk))]
    merged: list[str] = []
    at = 0
    # Where both insert at one place, the older words come first.
    for hunk in sorted(free + theirs, key=lambda one: (one.start, one.end)):
        merged += after[at : hunk.start] + hunk.put
        at = hunk.end
    return merged + after[at:], len(free) == len(wanted)


def _clash(ours: Hunk, theirs: Hunk, margin: int) -> bool:
    if ours.start - margin < theirs.end and theirs.start - margin < ours.end:
        return True
    if ours.start > theirs.end or theirs.start > ours.end:
        return False
    # Somebody who writes much the same in the same place has put it back in their own words.
    old, new = (set(re.findall(r"\w+", " ".join(hunk.put).lower())) for hunk in (ours, theirs))
    return bool(old) and len(old & new) > len(old) / 2
