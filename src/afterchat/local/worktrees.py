"""A worktree's id, by which a claim knows its place when the machine's name has changed.

It is a file in the worktree's own part of `.git`. Every call needs it, so it is found without running git.
"""

import os
from contextlib import suppress
from pathlib import Path

from afterchat.warm.sides import in_callers_process

_NAME = "afterchat-worktree"
_CHARS = 32


def id_of(top: str) -> str:
    with suppress(OSError, ValueError):
        return _file(top).read_text()[:_CHARS]
    return ""


@in_callers_process
def with_id(top: str) -> str:
    """Give the id, which is made if there is none. Where nothing can be written, it stays empty."""
    if not id_of(top):
        with suppress(OSError, ValueError), _file(top).open("x") as file:
            file.write(os.urandom(16).hex())
    return id_of(top)


@in_callers_process
def is_here(top: str | None, worktree_id: str | None) -> bool:
    return bool(top and worktree_id) and id_of(top or "") == worktree_id


def _file(top: str) -> Path:
    return git_folder(Path(top)) / _NAME


def git_folder(top: Path) -> Path:
    """Give the worktree's own part of `.git`."""
    folder = Path(top, ".git")
    if folder.is_file():
        folder = Path(top, os.fsdecode(folder.read_bytes().removeprefix(b"gitdir:").strip()))
    return folder
