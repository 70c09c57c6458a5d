"""What the caller's machine has found out about a run. `local/` builds it; no argument can set any of it."""

from dataclasses import dataclass, field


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


@dataclass(frozen=True)
class Evidence:
    run_id: int
    head: str | None
    # Of the files as they are, committed or not.
    tree: str | None
    # The uncommitted ones, with their blobs' hashes.
    files: dict[str, str]
    unmerged: tuple[str, ...] = ()
    # Those that differ from the run's base, with the hashes that they had there.
    changed: dict[str, str] = field(default_factory=dict)
    # Those of them that are the same on the main branch, as is what a merge or a rebase has brought in.
    as_on_trunk: frozenset[str] = frozenset()
    # Whether the head follows from the base's, and from the commit at which an earlier run left off.
    descends: bool = True
    has_earlier_work: bool = True
    verification: Verification | None = None
