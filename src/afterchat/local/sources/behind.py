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
    # For each such file, the time of the last commit that this checkout shares with the main branch.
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
    since: dict[Path, datetime] = {}
    for tip in main_branch.newest(top, main):
        base = objects.ask(top, "merge-base", "HEAD", tip)
        if not base or base == tip:
            continue
        parted_at = datetime.fromtimestamp(int(objects.must(top, "log", "-1", "--format=%ct", base, "--")), UTC)
        changed = objects.ask(top, "diff-tree", "-r", "-z", "--name-only", base, tip, "--", str(path)) or ""
        since |= {top / name: parted_at for name in changed.split("\0") if name}
    return Behind(main.name, {file: since[file] for file in files if file in since})
