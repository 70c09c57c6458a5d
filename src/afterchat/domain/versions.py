"""Which of two stores has the later version of a field, and what comes of two versions that were made apart.

A version is known by the edits that went into it, and never by its value, which has other refs in each store. One that
has all the edits of another replaces it. Two that each lack some are combined into one with the edits of both. Nothing
here depends on which side asks, and the edits only grow, so stores that go on merging end up with the same version.
Clocks decide only which side of a clash comes first.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

# A time in microseconds, and an id. Versions with the same edits and stamp have the same value.
Stamp = tuple[int, str]
FIRST: Stamp = (0, "")
# How the id begins of an edit that no one made by hand.
DERIVED = "~"
# Stores that always export before they import have no version in common. One is then combined from earlier ones.
_MOST_COMBINED_BASES = 8


class Version(NamedTuple):
    edits: frozenset[str]
    stamp: Stamp
    value: Any
    has_clash: bool = False

    def followed_by(self, value: Any, cause: object = "") -> "Version":
        """Make an edit that every store makes alike."""
        edit = DERIVED + _id_of(self.stamp, cause)
        return Version(self.edits | {edit}, (self.stamp[0] + 1, edit), value)


class Change(NamedTuple):
    """One step of a field's history in one store, with the edits that it added."""

    edits: frozenset[str]
    stamp: Stamp
    revision: int


class Base(NamedTuple):
    value: Any
    # If not, the two sides share further edits, which it lacks.
    is_exact: bool


# Takes the base, the later value and the earlier one. Gives their combination, and whether they clashed.
Combine = Callable[[Base | None, Any, Any], tuple[Any, bool]]


@dataclass
class History:
    changes: list[Change]
    value: Any
    # Gives the value at a revision. None for a field whose earlier values are not kept.
    value_at: Callable[[int], Any] | None = None

    @cached_property
    def version(self) -> Version:
        edits = frozenset[str]().union(*(change.edits for change in self.changes))
        return Version(edits, self.changes[-1].stamp if self.changes else FIRST, self.value)

    def within(self, edits: frozenset[str]) -> "History | None":
        """Cut the history before its first edit that is not one of these."""
        count = next((index for index, one in enumerate(self.changes) if not one.edits <= edits), len(self.changes))
        if not (count and self.value_at):
            return None
        return replace(self, changes=self.changes[:count], value=self.value_at(self.changes[count - 1].revision))


def joined(ours: History, theirs: History, combine: Combine, depth: int = 0) -> Version:
    earlier, later = sorted((theirs.version, ours.version), key=lambda one: one.stamp)
    if earlier.edits <= later.edits:
        return later
    if later.edits < earlier.edits:
        return earlier
    shared = earlier.edits & later.edits
    found = _base(ours.within(shared), theirs.within(shared), combine, depth)
    base = Base(found.value, found.edits == shared) if found else None
    value, has_clash = (later.value, False)
    if later.value != earlier.value:
        value, has_clash = combine(base, later.value, earlier.value)
    stamp = (later.stamp[0], _id_of(later.stamp, earlier.stamp, found and found.stamp))
    return Version(earlier.edits | later.edits, stamp, value, has_clash)


def _base(ours: History | None, theirs: History | None, combine: Combine, depth: int) -> Version | None:
    if ours and theirs and depth < _MOST_COMBINED_BASES:
        return joined(ours, theirs, combine, depth + 1)
    found = [one.version for one in (ours, theirs) if one]
    return max(found, key=lambda one: (len(one.edits), one.stamp), default=None)


def _id_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
