"""Having git go on ignoring a person's files in a run's worktree, whatever a builder does to .gitignore.

All worktrees share info/exclude, where a name would hide a new file in the others. So a run's worktree gets a
`core.excludesFile` of its own, which the repository's config includes for that worktree alone.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from afterchat.content.git import ignore_line
from afterchat.harness import checkouts
from afterchat.local import git, worktrees
from afterchat.system import disk

# Git tries every line on every file. Those nearest the top come first, before an installed package's thousands.
_MOST = 500
_TRIES = 20
_PAUSE_S = 0.1


def put(worktree: Path, names: set[str]) -> None:
    """Exclude these names, in place of those that this worktree had excluded."""
    if not names:
        remove(worktree, worktree)
        return
    folder = worktrees.git_folder(worktree).resolve()
    nearest = sorted(names, key=lambda name: (name.count("/"), name))[:_MOST]
    file = folder / "afterchat-exclude"
    disk.write_private(file, _persons_own(worktree, folder) + b"\n" + b"".join(map(ignore_line, nearest)))
    settings = folder / "afterchat-config"
    quoted = os.fsencode(file).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
    disk.write_private(settings, b'[core]\n\texcludesFile = "' + quoted + b'"\n')
    key, included = f"{_section(worktree)}.path", f"worktrees/{folder.name}/{settings.name}"
    if git.run(worktree, "config", "--local", key) != included:
        _configure(worktree, key, included)


def remove(top: Path, worktree: Path) -> None:
    """Take the worktree, which may be gone, out of the repository's config."""
    if git.run(top, "config", "--local", f"{_section(worktree)}.path"):
        _configure(top, "--remove-section", _section(worktree))


def _section(worktree: Path) -> str:
    # Git adds a number to a name that is taken.
    return f"includeIf.gitdir:worktrees/{worktree.name}*"


def _persons_own(worktree: Path, folder: Path) -> bytes:
    """Read the excludes file that ours replaces."""
    named = git.run(folder.parent.parent, "--git-dir=.", "config", "--path", "core.excludesFile")
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")
    with suppress(OSError):
        return (worktree / (named or usual)).read_bytes()
    return b""


def _configure(top: Path, *arguments: str) -> None:
    # Git does not wait while another process writes the config.
    for _ in range(_TRIES):
        if git.run(top, "config", "--local", *arguments) is not None:
            return
        time.sleep(_PAUSE_S)
    checkouts.run(top, "config", "--local", *arguments)
