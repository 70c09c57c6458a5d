"""Starting the verify command in the caller's checkout, and picking up its result, in this call or a later one.

Untracked files that appear while the command runs, such as caches, are taken for its own output. They do not count
against the task's scope, and stay out of the tree hash until somebody changes them. If an untracked file that was there
before changes meanwhile, the command runs a second time, to tell its output from an edit.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from afterchat.content.text import shown
from afterchat.domain import limits, scopes
from afterchat.domain.evidence import Evidence, Verification
from afterchat.errors import Refused
from afterchat.local import git, snapshot
from afterchat.local.basis import Basis
from afterchat.system import processes
from afterchat.warm.sides import in_callers_process

_POLL_S = 0.05
_KEPT_S = 7 * 86_400
_LAST_LINES, _LAST_BYTES = 20, 3000
_WITHHELD = (*git.HOOK_VARIABLES, "AFTERCHAT_TOKEN", "AFTERCHAT_SETTINGS", "AFTERCHAT_EMBEDDINGS_KEY")


def _folder(top: Path) -> Path:
    """Give a folder in the worktree's own part of `.git`, which git never sees and which goes with the worktree."""
    return top / (git.run(top, "rev-parse", "--git-path", "afterchat-verify") or ".git/afterchat-verify")


def environment() -> dict[str, str]:
    """Give the variables for a project's command, which must not get Afterchat's own secrets."""
    return {name: value for name, value in os.environ.items() if name not in _WITHHELD}


def last_lines(log: Path) -> str:
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _LAST_BYTES, 0))
        return "\n".join(shown(file.read()).splitlines()[-_LAST_LINES:])
    return ""


def leftovers(top: Path) -> dict[str, str]:
    """Give the hashes of the untracked files that the command last made. Until they change, they are nobody's work."""
    with suppress(OSError, ValueError):
        return dict(json.loads((_folder(top) / "made").read_text()))
    return {}


def without_leftovers(top: Path, found: Evidence, run: Basis) -> Evidence:
    """Drop what the command made for this task from the changes out of scope: a run by hand rewrites caches."""
    with suppress(OSError, ValueError):
        made = set(json.loads((_folder(top) / f"made-for-{run.task}").read_text())) & found.files.keys()
        kept = {path: was for path, was in found.changed.items() if path not in made or scopes.covers(run.scope, path)}
        return replace(found, changed=kept)
    return found


@in_callers_process
def job_for(top: Path, commands: list[str], basis: Basis, contract: dict[str, Any], operation: str) -> "Job":
    purpose = (commands, basis.task, str(basis.began_at), operation)
    return Job(top, commands, contract, _folder(top) / hashlib.sha256(repr(purpose).encode()).hexdigest()[:16])


@in_callers_process
def waited_for(job: "Job", seconds: float) -> "tuple[Job, Verification | None]":
    """Give the result, if it comes in time, and the job as it then stands."""
    return job, job.result(time.monotonic() + seconds)


@dataclass
class Job:
    top: Path
    commands: list[str]
    # As JSON, for the process that runs the commands.
    contract: dict[str, Any]
    path: Path
    is_ours: bool = False
    restarted_for: list[str] = field(default_factory=list)

    @property
    def output(self) -> Path:
        return self.path / "output"

    @property
    def made_for_task(self) -> Path:
        return self.path.parent / f"made-for-{self.contract['task']}"

    def result(self, deadline: float) -> Verification | None:
        """Wait for the result, or give None at the deadline. A result counts only for the files that it was about."""
        try:
            self.path.parent.mkdir(exist_ok=True)
            while True:
                with FileLock(self.path.parent / "lock"):
                    if not self._is_running():
                        if (found := self._read()) and self._is_current(found):
                            return self._verification(found)
                        if self.is_ours and not found:
                            raise Refused(f"The verify command's runner ended without a result: {self._fault()}")
                        if time.monotonic() < deadline or not self.is_ours:
                            self._start()
                if time.monotonic() > deadline:
                    return None
                time.sleep(_POLL_S)
        except OSError as error:
            raise Refused(f"The verify command cannot be run: {error}. {self.path.parent} must be writable.") from None

    @in_callers_process
    def seconds(self) -> int:
        with suppress(OSError):
            return round(time.time() - (self.path / "started").stat().st_mtime)
        return 0

    @in_callers_process
    def last_lines(self) -> str:
        return last_lines(self.output)

    @in_callers_process
    def opened_output(self) -> IO[bytes]:
        return self.output.open("rb")

    @in_callers_process
    def is_kept(self) -> bool:
        return (self.path / "kept").exists()

    @in_callers_process
    def keep(self) -> None:
        """Keep a pass for a while, so that a finish that was refused for something else need not run it again."""
        with suppress(OSError):
            if not self.is_kept():
                (self.path / "kept").touch()

    @in_callers_process
    def discard(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def _is_running(self) -> bool:
        try:
            if self.path.exists():
                with FileLock(self.path / "running", blocking=False):
                    pass
        except Timeout:
            return True
        return False

    def _read(self) -> dict[str, Any] | None:
        with suppress(FileNotFoundError):
            return dict(json.loads((self.path / "result").read_text()))
        return None

    def _is_current(self, found: dict[str, Any]) -> bool:
        (self.path.parent / "made").write_text(json.dumps(found["made"]))
        earlier = json.loads(self.made_for_task.read_text()) if self.made_for_task.exists() else []
        self.made_for_task.write_text(json.dumps(sorted({*earlier, *found["made"]})))
        if self.is_kept() and time.time() - (self.path / "kept").stat().st_mtime > limits.KEPT_PASS_S:
            return False
        now = snapshot.take(self.top, found["made"])
        changed = snapshot.differing(now.files, found["files"])
        self.restarted_for = changed if now.head == found["head"] else ["HEAD", *changed]
        # A failure that this call has waited for is told at once, whatever has changed since.
        return (self.is_ours and bool(found["exit_code"] or found["changed"])) or not self.restarted_for

    def _verification(self, found: dict[str, Any]) -> Verification:
        plain = {name: found[name] for name in ("last_command", "exit_code", "timed_out", "duration_ms")}
        plain |= {name: tuple(found.get(name, ())) for name in ("changed", "check_changes", "edited_tests", "ignored")}
        plain["old_exit_code"] = found.get("old_exit_code")
        return Verification(tuple(self.commands), last_lines=self.last_lines(), **plain)

    def _fault(self) -> str:
        last_line = (self.path / "errors").read_text(errors="replace").strip().rpartition("\n")[2]
        return f"{last_line or 'it was killed'}. Try again."

    def _start(self) -> None:
        for old in self.path.parent.iterdir():
            is_stale = time.time() - old.stat().st_mtime > _KEPT_S
            if old.is_dir() and (old == self.path or is_stale):
                shutil.rmtree(old, ignore_errors=True)
            elif is_stale and old.name.startswith("made-for-"):
                old.unlink()
        self.path.mkdir(exist_ok=True)  # On Windows it stays while the last runner, which is ending, has its log open.
        asked = {
            "top": str(self.top),
            "commands": self.commands,
            "contract": self.contract,
            "leftovers": leftovers(self.top),
        }
        (self.path / "asked").write_text(json.dumps(asked))
        with (self.path / "errors").open("wb") as errors:
            process = processes.apart(
                [sys.executable, "-P", "-m", "afterchat.local.verifier", str(self.path)],
                env=environment(),
                stdin=subprocess.DEVNULL,
                stdout=errors,
                stderr=errors,
            )
        threading.Thread(target=process.wait, daemon=True).start()
        while process.returncode is None and not (self.path / "started").exists():
            time.sleep(_POLL_S / 5)
        self.is_ours = True
