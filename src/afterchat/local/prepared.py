"""The files that were put into a worktree to prepare it: copies from the person's checkout, and what its set-up made.

They are nobody's work. The list is in the worktree's own part of `.git`, and so goes with the worktree.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from afterchat.local import worktrees
from afterchat.system import disk

_NAME = "afterchat-prepared"


@dataclass
class Prepared:
    top: Path
    # A digest of the set-up command, once that has succeeded.
    done: str | None = None
    # Each file with its stamp, as the preparation left it.
    files: dict[str, str] = field(default_factory=dict)
    # Those among them that came from the person's checkout.
    copies: list[str] = field(default_factory=list)
    # The names by which git is told to ignore them. A folder stands for all that is in it.
    excluded: list[str] = field(default_factory=list)
    # The empty folders that the command made, which git would clean away.
    folders: list[str] = field(default_factory=list)
    # While the command runs, and after a kill: the files that no commit had before it, with their stamps.
    before: dict[str, str] | None = None

    def is_untouched(self, name: str) -> bool:
        return name in self.files and self.files[name] == stamp(self.top / name)

    def save(self) -> None:
        saved = {name: value for name, value in vars(self).items() if name != "top"}
        disk.write_private(worktrees.git_folder(self.top) / _NAME, json.dumps(saved).encode())


def read(top: Path) -> Prepared:
    with suppress(OSError, ValueError, TypeError):
        return Prepared(top, **json.loads((worktrees.git_folder(top) / _NAME).read_bytes()))
    return Prepared(top)


def stamp(path: Path) -> str:
    """What changes when a file is written. Not its ctime, which changes when a package manager links to it again."""
    try:
        status = path.lstat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
