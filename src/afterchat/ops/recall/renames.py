"""The renames in a project's index of commits. They are kept in memory until the index changes.

The tool hook runs no git, so it knows a rename only once its commit is indexed, and a rename on any branch counts. On
a branch that still has the old name, it therefore misses the earlier notes on that path.
"""

from collections import defaultdict
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from afterchat.store.index.commits.paths import Name
from afterchat.store.models import CommitIndex, CommitPath, Placement
from afterchat.store.prepared import Prepared

_MOST_NAMES = 20
# Git drops the fraction of a second from a commit's time.
_ROUNDING = timedelta(seconds=1)
_state = Prepared(lambda project: CommitIndex.objects.filter(project=project).values_list("commits", "words", "stamp"))
_written_at = Prepared(lambda note: Placement.objects.filter(record=note).values_list("written_at"))
_changed_after = Prepared(
    lambda project, path, time: CommitPath.objects.filter(
        project=project, path=path, commit__committed_at__gt=time
    ).values_list("pk")[:1]
)


class Renames(NamedTuple):
    project: str
    # By a path, those that were renamed to it, the latest first.
    earlier: dict[str, list[Name]]
    # By a path, when its file was last renamed to another.
    left_at: dict[str, datetime]

    def names(self, file: str) -> list[Name]:
        """Give the file's path, and those that it has had."""
        found = [Name(file)]
        for name in found:
            for old in self.earlier.get(name.path, ()):
                is_in_time = not (name.until and old.until) or old.until <= name.until
                if is_in_time and old not in found and len(found) < _MOST_NAMES:
                    found.append(old)
        return found

    def means(self, name: Name, note: int) -> bool:
        """Whether a note that names this very path means this file, and not another that has had the path."""
        if name.until:
            return _is_older(note, name.until) or not _changed_after(self.project, name.path, name.until)
        left_at = self.left_at.get(name.path)
        return not (left_at and _is_older(note, left_at))


def _is_older(note: int, rename: datetime) -> bool:
    return any(written_at < rename + _ROUNDING for written_at in _written_at.flat(note) if written_at)


def of(project: str, store_mark: str) -> Renames:
    """Give a project's renames. The mark tells this store from another whose index has the same size."""
    return _read(project, store_mark, _state.first(project))


@lru_cache(maxsize=8)
def _read(project: str, store_mark: str, state: object) -> Renames:
    earlier = defaultdict(list)
    left_at: dict[str, datetime] = {}
    rows = CommitPath.objects.filter(project=project).exclude(renamed_from="")
    renames = rows.values_list("commit__committed_at", "renamed_from", "path")
    for time, old, new in sorted(renames, reverse=True):
        earlier[new].append(Name(old, time))
        left_at.setdefault(old, time)
    return Renames(project, earlier, left_at)
