"""Finding a sheet's row again when its id has changed, because another column is now read as the id or the title."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Protocol

FORMAT = "csv"
# A row with no id of its own has a digest of its title after this. A row with an id has that digest as its mark.
_NO_ID = "row-"
_MARK_CHARS = 8
# Two sheets may well share this many titles.
_BY_CHANCE = 2


class Row(Protocol):
    @property
    def version(self) -> str: ...

    @property
    def marks(self) -> Collection[str]: ...


def pairs(now: Mapping[str, Row], earlier: Mapping[str, Row]) -> dict[str, str]:
    """Give each new id the earlier id of the row with the same cells or, failing that, the same title."""
    new = {one: row for one, row in now.items() if one not in earlier}
    gone = {one: row for one, row in earlier.items() if one not in now}
    by_version = {row.version: one for one, row in gone.items() if row.version}
    found = {one: by_version.pop(row.version) for one, row in new.items() if row.version in by_version}

    taken = set(found.values())
    by_title = defaultdict(list)
    for one, row in gone.items():
        if one not in taken:
            by_title[_title(one, row), has_id(one)].append(one)
    titled = {}
    for one, row in new.items():
        # Two rows that each have an id of their own are two tasks, whatever their titles.
        namesakes = by_title[_title(one, row), not has_id(one)]
        if one not in found and namesakes:
            titled[one] = namesakes.pop(0)

    shared = len(now) - len(new) + len(found) + len(titled)
    smaller, larger = sorted((len(now), len(earlier)))
    is_same_sheet = 2 * shared > (smaller if shared > _BY_CHANCE else larger)
    return found | titled if is_same_sheet else found


def has_id(source_id: str) -> bool:
    return not source_id.startswith(_NO_ID)


def _title(source_id: str, row: Row) -> str:
    if has_id(source_id):
        return min(row.marks, default=source_id)
    return source_id.removeprefix(_NO_ID)[:_MARK_CHARS]
