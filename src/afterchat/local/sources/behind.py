"""Files that the main branch has changed since this checkout left it.

Git gives a file the time of its checkout, so an old version in a new worktree would pass for the latest.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from afterchat.domain.vocabulary import some_of
from afterchat.local import main_branch, objects
from afterchat.local.sources.disk import repository_of, shown

_MOST_NAMED = 3


@dataclass(frozen=True)
class Behind:
    main: str = ""
    # For each such file, when it was last changed in the history that this checkout shares with the main branch.
    since: dict[Path, datetime] = field(default_factory=dict)

    def time_of(self, file: Path, modified: datetime | None) -> datetime | None:
        return min(filter(None, (modified, self.since.get(file))), default=None)

    def notices(self) -> list[str]:
        if not self.since:
            return []
        names = some_of(sorted(shown(file.name) for file in self.since), _MOST_NAMED)
        return [f"This checkout lacks changes that {self.main} has made to {names}. Merge {self.main} to import them."]


def among(files: list[Path], path: Path) -> Behind:
    """`path` is the folder that holds the files, or the one file itself."""
    if top := repository_of(path):
        # A file can be imported without git.
        with suppress(objects.Unreadable):
            return _in_repository(top, files, path)
    return Behind()


def _in_repository(top: Path, files: list[Path], path: Path) -> Behind:
    main = main_branch.find(top, None)
    ahead = ""
    since: dict[Path, datetime] = {}
    for tip in main_branch.newest(top, main):
        base = _shared_commit(top, tip)
        if not base or base == tip:
            continue
        # After a squash merge, main has changed a file to what this branch has already.
        lacking = _changed(top, base, tip, path) & _changed(top, "HEAD", tip, path)
        for file in lacking.intersection(files):
            since[file] = _last_change(top, base, str(file)) or _last_change(top, base) or datetime.now(UTC)
            ahead = next(ref for ref, commit in main.refs.items() if commit == tip)
    return Behind(ahead.removeprefix("refs/heads/").removeprefix("refs/remotes/"), since)


def _shared_commit(top: Path, tip: str) -> str | None:
    if base := objects.ask(top, "merge-base", "HEAD", tip):
        return base
    # A shallow clone may have none, and then only the dates say which branch is older.
    ours, theirs = _last_change(top, "HEAD"), _last_change(top, tip)
    return "HEAD" if ours and theirs and ours < theirs else None


def _changed(top: Path, old: str, new: str, path: Path) -> set[Path]:
    names = objects.ask(top, "diff-tree", "-r", "-z", "--name-only", old, new, "--", str(path)) or ""
    return {top / name for name in names.split("\0") if name}


def _last_change(top: Path, commit: str, *paths: str) -> datetime | None:
    seconds = objects.ask(top, "log", "-1", "--format=%at", commit, "--", *paths)
    return datetime.fromtimestamp(int(seconds), UTC) if seconds else None
