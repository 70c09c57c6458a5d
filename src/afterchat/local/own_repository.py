"""Finding a folder's repository without starting git, which would be a third of a hook's time.

That is done only where git could have no other opinion: for the user's own repository, in the usual layout.
"""

import os
from contextlib import suppress
from pathlib import Path

from afterchat.local import git, worktrees
from afterchat.system import sockets

_STEERING = ("GIT_CEILING_DIRECTORIES", "GIT_COMMON_DIR", "GIT_TEST_ASSUME_DIFFERENT_OWNER")


def locate(folder: Path) -> git.Location | None:
    if not (git_dir := common_dir(folder)):
        return None
    top = git.printable(str(git.top_of(folder)))
    return git.Location(git_dir, git.machine(), top, worktrees.id_of(top), git.superproject(folder))


def common_dir(folder: Path) -> Path | None:
    if sockets.ARE_THERE and not any(name in os.environ for name in _STEERING):
        with suppress(OSError, ValueError):
            if found := _of_the_users(git.top_of(folder)):
                return found
    return git.common_dir(folder)


def _of_the_users(top: Path) -> Path | None:
    git_dir = top / ".git"
    owned = [top, git_dir]
    if git_dir.is_file():
        git_dir = _named_in(git_dir, top)
    shared = _named_in(git_dir / "commondir", git_dir) if (git_dir / "commondir").exists() else git_dir
    is_whole = (git_dir / "HEAD").is_file() and (shared / "objects").is_dir()
    return shared.resolve() if is_whole and all(map(sockets.is_this_users, [*owned, git_dir])) else None


def _named_in(file: Path, base: Path) -> Path:
    return base / os.fsdecode(file.read_bytes().removeprefix(b"gitdir:").strip())
