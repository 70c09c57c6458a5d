"""What the caller's machine has found out about a run. `local/` builds it; no argument can set any of it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verification:
    commands: tuple[str, ...]
    # The one that failed, if one did.
    last_command: str
    exit_code: int
    timed_out: bool
    duration_ms: int
    # The tracked files that it changed.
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
    # Since the run's base, and whether the head follows from that.
    changed: tuple[str, ...] = ()
    descends: bool = True
    verification: Verification | None = None
