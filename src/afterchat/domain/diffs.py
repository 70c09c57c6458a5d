"""The changes of a finished task, as they are kept for readers who have no checkout."""

from dataclasses import dataclass
from typing import Literal

# After a task's ref, it names them: SHOP-12:diff.
SUFFIX = ":diff"
Change = Literal["added", "changed", "deleted", "renamed"]
Omission = Literal["", "binary", "large", "secret"]
OMISSIONS = {
    "binary": "a binary file",
    "large": "too large to be shown",
    "secret": "not shown, as it may hold secrets",
}


@dataclass(frozen=True)
class FileDiff:
    path: str
    change: Change
    renamed_from: str = ""
    # Its old and new mode, if that has changed.
    modes: str = ""
    added: int = 0
    removed: int = 0
    # Its hunks, in the unified format.
    text: str = ""
    lines_cut: int = 0
    # Why it has no text.
    omitted: Omission = ""


@dataclass(frozen=True)
class Diff:
    files: tuple[FileDiff, ...]
    files_cut: int = 0
