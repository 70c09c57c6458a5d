"""Finished code, and whether it is in the main branch. `local/` finds these out; no argument can set any of them."""

import re
from dataclasses import dataclass, field
from typing import Literal

from afterchat.domain.scopes import require_inside

State = Literal["merged", "unmerged", "reverted", "unknown"]
# Why work that was to land is sent back.
Cause = Literal["conflict", "verify", "setup"]
CAUSES = {"conflict": "a merge conflict", "verify": "a failed verify command", "setup": "a failed setup command"}
MOST_LINES = 24
MOST_COMMITS = 50


def branch_to_push(task: str, branch: str, main: str) -> str:
    """Name the remote's branch for work that was finished on this one. Only a landing is to move the main branch."""
    if branch in ("", main) or is_another_tasks(branch, task):
        return f"task/{task.lower()}"
    return branch


def is_another_tasks(branch: str, task: str) -> bool:
    """Whether a branch has the name that a workspace gives to another task of the same project."""
    key, _, number = task.lower().partition("-")
    found = re.fullmatch(rf"task/{re.escape(key)}-(\d+)(-\d+)?", branch)
    return bool(found and found[1] != number)


@dataclass(frozen=True)
class FileChange:
    """A file's mode and blob before and after the work. `after` is empty where it was not recorded."""

    before: str
    after: str = ""
    # Digests of some of the lines that only one side has. They survive a rebase, a squash and the loss of the commits.
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Work:
    """All by which a task's code is recognised in another history."""

    head: str | None
    is_committed: bool
    files: dict[str, FileChange]
    # The last commit that it shared with the main branch.
    fork: str | None = None
    # A digest of each commit's author, date and subject, which a rebase keeps even through a conflict.
    commits: tuple[str, ...] = ()
    # In seconds since 1970: when its head was committed, and when the work began.
    committed: int = 0
    began: int = 0

    def __post_init__(self) -> None:
        require_inside(self.files)


@dataclass(frozen=True)
class Landing:
    state: State
    main: str = ""
    # The commit of the main branch that brought the work in, or that reverted it.
    commit: str | None = None


@dataclass(frozen=True)
class Delivered:
    """A finished task's code, and how it stands on record."""

    task: str
    event: int
    work: Work
    landing: Landing


@dataclass(frozen=True)
class Held:
    """A claim that has not ended."""

    id: int
    process: str
    machine: str
    worktree: str
    worktree_id: str
    branch: str
    head: str


@dataclass(frozen=True)
class Sighted:
    """A landing, for the finish with this event, and what was on record when the checkout looked."""

    event: int
    landing: Landing
    replaces: Landing


@dataclass(frozen=True)
class Look:
    """All finishes up to the event `through` have been compared with a main branch at these commits."""

    # A digest of where the repository lies. What one clone has seen at a commit, another may not be able to.
    clone: str
    tips: tuple[str, ...]
    through: int


@dataclass(frozen=True)
class Sightings:
    """What a machine has seen that the store does not know yet."""

    landings: tuple[Sighted, ...] = ()
    look: Look | None = None
    # Processes that held a claim or ran the harness, and have ended.
    gone: tuple[str, ...] = ()
    # By a claim's id: the branch and the head of its worktree.
    heads: dict[int, tuple[str, str]] = field(default_factory=dict)
