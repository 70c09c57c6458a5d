"""What the caller's machine has found out about a run. `local/` builds it; no argument can set any of it."""

from dataclasses import dataclass, field

from afterchat.domain.diffs import Diff
from afterchat.domain.landing import Landing, Work
from afterchat.domain.scopes import require_inside


@dataclass(frozen=True)
class Verification:
    commands: tuple[str, ...]
    # The one that failed, if one did.
    last_command: str
    exit_code: int
    timed_out: bool
    duration_ms: int
    # The files that changed while it ran, but for those that it makes.
    changed: tuple[str, ...]
    last_lines: str
    # The ref of the file that holds its output.
    output: str = ""
    # The scripts, build files and tests by which the run has changed the check itself.
    check_changes: tuple[str, ...] = ()
    # With such changes: how the check ended without them. None if it could not be put back.
    old_exit_code: int | None = None
    # The tests in which the run has rewritten lines, without removing a test.
    edited_tests: tuple[str, ...] = ()
    # The run's files that git ignores, and that a clone therefore lacks.
    ignored: tuple[str, ...] = ()


@dataclass(frozen=True)
class Evidence:
    run_id: int
    head: str | None
    # Of the files as they are, committed or not.
    tree: str | None
    # The uncommitted ones, with their blobs' hashes.
    files: dict[str, str]
    unmerged: tuple[str, ...] = ()
    # Those that the work has changed, with the hashes that they had before. What a merge brought in is left out.
    changed: dict[str, str] = field(default_factory=dict)
    # Whether the head has the work of the base's, and of the commit at which an earlier run left off.
    descends: bool = True
    has_earlier_work: bool = True
    verification: Verification | None = None
    # For a start: the time by this machine's clock, the length of the head's reflog, and the main worktree.
    taken_at: float | None = None
    reflog: int | None = None
    repository: str = ""
    # Also the commits that its branches are at, and its worktrees. What is not among these later is new.
    tips: tuple[str, ...] = ()
    worktrees: tuple[str, ...] = ()
    # For a finish: the changes as they can be recognised later, and how they stand to the main branch now.
    work: Work | None = None
    landing: Landing | None = None
    # The subtasks whose code this checkout lacks.
    lacks: tuple[str, ...] = ()
    diff: Diff | None = None

    def __post_init__(self) -> None:
        require_inside([*self.files, *self.changed])
