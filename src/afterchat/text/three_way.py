"""Merging two edits of one text so that nothing is lost that either of them wrote.

A merge in the manner of git's gives up on a whole region, and on two additions at one place. This one decides line by
line: each edit is read as what became of every line of the base, and which lines were added before it.

No library does this: merge3 is git's manner and under the GPL, and diff-match-patch and three-merge lose words.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from afterchat.text.differences import hunks
from afterchat.text.reverting import without_edit

_LIST_ITEM = re.compile(r"\s*([-*+]|\d+[.)])\s+\S")
# Past this, changed lines are not compared each with each.
_MOST_PAIRS = 2500


class Clash(NamedTuple):
    """A line that both edits changed. None stands for its removal."""

    base: str
    ours: str | None
    theirs: str | None

    @property
    def kept(self) -> list[str]:
        return [line for line in (self.ours, self.theirs) if line is not None]


class Merged(NamedTuple):
    text: str
    clashes: list[Clash]


@dataclass
class _Edit:
    """What an edit did, by the index of a line of the base."""

    became: list[str | None]
    added_before: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))


def merge(base: str, ours: str, theirs: str) -> Merged:
    """Return a text with both edits in it. It has both versions of a line that clashes, ours first."""
    lines = _lines(base)
    our_edit = _edit(lines, _lines(ours))
    their_edit = _edit(lines, _lines(theirs))
    merged: list[str] = []
    clashes: list[Clash] = []
    for index, line in enumerate(lines):
        merged += _both_additions(our_edit.added_before[index], their_edit.added_before[index])
        outcome = _both_changes(line, our_edit.became[index], their_edit.became[index])
        if isinstance(outcome, Clash):
            clashes.append(outcome)
            merged += outcome.kept
        elif outcome is not None:
            merged.append(outcome)
    merged += _both_additions(our_edit.added_before[len(lines)], their_edit.added_before[len(lines)])
    return Merged("\n".join(merged), clashes)


def _lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def _both_changes(base: str, ours: str | None, theirs: str | None) -> str | Clash | None:
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    if ours is not None and theirs is not None:
        # A paragraph is one line, and edits of words that lie apart in it do not clash.
        line, has_both = without_edit(theirs, base, ours)
        if has_both:
            return line
    return Clash(base, ours, theirs)


def _both_additions(ours: list[str], theirs: list[str]) -> list[str]:
    our_lines, their_lines = _with_parents(ours), _with_parents(theirs)
    if _is_within(their_lines, our_lines):
        return ours
    if _is_within(our_lines, their_lines):
        return theirs
    # Any other line that both have gives each addition its shape: a blank one, a fence, an item under a heading.
    parents = {parent for parent, _ in our_lines}
    shared = {("", line) for line in theirs if _LIST_ITEM.match(line) and line not in parents} & set(their_lines)
    return theirs + [line for parent, line in our_lines if (parent, line) not in shared]


def _with_parents(lines: list[str]) -> list[tuple[str, str]]:
    """Each list item after the line that it stands under. `- write tests` under another heading is another item."""
    found = []
    above: list[tuple[int, str]] = []
    for line in lines:
        depth = len(line) - len(line.lstrip()) if _LIST_ITEM.match(line) else -1
        while line.strip() and above and above[-1][0] >= depth:
            above.pop()
        found.append((above[-1][1] if above and depth >= 0 else "", line))
        if line.strip():
            above.append((depth, line))
    return found


def _is_within(part: list[tuple[str, str]], whole: list[tuple[str, str]]) -> bool:
    """Whether `whole` has all the lines of `part`, in their order."""
    rest = iter(whole)
    return all(line in rest for line in part)


def _edit(base: list[str], edited: list[str]) -> _Edit:
    edit = _Edit(list(base))
    for start, end, new in hunks(base, edited):
        edit.became[start:end] = [None] * (end - start)
        origins = {new_index: start + old_index for old_index, new_index in _pairs(base[start:end], new)}
        place = start
        for index, line in enumerate(new):
            if index in origins:
                edit.became[origins[index]] = line
                place = origins[index] + 1
            else:
                edit.added_before[place].append(line)
    return edit


def _pairs(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Return which new line is a version of which old one: by shared words, and between those by order."""
    if len(old) * len(new) > _MOST_PAIRS and len(old) != len(new):
        return []
    alike = _alike(old, new) if len(old) * len(new) <= _MOST_PAIRS else []
    pairs = list(alike)
    for (old_start, new_start), (old_end, new_end) in pairwise([(-1, -1), *alike, (len(old), len(new))]):
        old_between = [index for index in range(old_start + 1, old_end) if old[index].strip()]
        new_between = [index for index in range(new_start + 1, new_end) if new[index].strip()]
        pairs += zip(old_between, new_between, strict=False)
    return pairs


def _alike(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Pair the lines that share the most words first, and never two pairs that would cross."""
    new_words = [_words(line) for line in new]
    candidates = []
    for old_index, words in enumerate(map(_words, old)):
        for new_index, others in enumerate(new_words):
            if words & others:
                difference = len(words ^ others) / len(words | others)
                candidates.append((difference, old_index, new_index))
    pairs = [(-1, -1), (len(old), len(new))]
    for _, old_index, new_index in sorted(candidates):
        place = bisect_left(pairs, (old_index, new_index))
        before, after = pairs[place - 1], pairs[place]
        if before[0] < old_index < after[0] and before[1] < new_index < after[1]:
            pairs.insert(place, (old_index, new_index))
    return pairs[1:-1]


def _words(line: str) -> set[str]:
    return set(re.findall(r"\w+", line.lower()))
