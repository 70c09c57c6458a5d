"""The process that runs the verify command. It outlives the call that started it, and leaves its result in a folder."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from filelock import FileLock

from afterchat.content import masking
from afterchat.content.git import GONE
from afterchat.domain import limits
from afterchat.local import changes, git, ignored, objects, old_check, snapshot
from afterchat.local.basis import basis_of
from afterchat.schemas.work import Contract
from afterchat.system import processes, shell
from afterchat.text import scripts

_PIECE = 64 * 1024


class _Output:
    """A command's output. Its start goes to the file at once, and only the end of the rest is kept."""

    def __init__(self, file: IO[bytes], secrets: list[bytes]) -> None:
        self.file = file
        self.room = limits.VERIFY_OUTPUT_BYTES // 2
        self.secrets = secrets
        self.tail: deque[bytes] = deque()
        self.held = self.dropped = 0
        self.is_in_a_line = False

    def write(self, data: bytes) -> None:
        if not data:
            return
        self.is_in_a_line = not data.endswith(b"\n")
        if self.room > 0:
            self.room -= self.file.write(data)
            self.file.flush()
            return
        self.tail.append(data)
        self.held += len(data)
        while self.held > limits.VERIFY_OUTPUT_BYTES // 2:
            size = len(self.tail.popleft())
            self.held -= size
            self.dropped += size

    def copy(self, stream: IO[bytes]) -> None:
        masker = masking.Masker(self.secrets, tokens=True)
        with suppress(OSError, ValueError):
            while data := stream.read(_PIECE):
                self.write(masker.feed(data))
            self.write(masker.rest())

    def end(self) -> None:
        if self.dropped:
            self.file.write(f"\n[{self.dropped:,} bytes are left out here]\n".encode())
        self.file.writelines(list(self.tail))


def _secrets(top: Path, commands: list[str]) -> list[bytes]:
    return [
        *masking.secrets_in(os.environ),
        *masking.secrets_in_env_files(top),
        *masking.secrets_in_commands(*commands),
    ]


def _stopping_at_a_failure(command: str) -> str | list[str]:
    if sys.platform == "win32":
        return shell.as_one_line(command)
    # Debian's sh has no pipefail.
    if scripts.needs_pipefail(command) and (bash := shell.which("bash")):
        return [bash, "-c", scripts.strict(command, has_pipefail=True)]
    return scripts.strict(command, has_pipefail=False)


def _run(command: str, top: Path, output: _Output, deadline: float) -> tuple[int, bool]:
    output.write(masking.masked(f"$ {command}\n", output.secrets, tokens=True).encode())
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # All of it ends also after a success: a server that it left running would hold the pipe open.
    with processes.group(_stopping_at_a_failure(command), cwd=top, bufsize=0, **pipes) as process:
        reader = threading.Thread(target=output.copy, args=[process.stdout], daemon=True)
        reader.start()
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
        timed_out = process.poll() is None
    reader.join(2)
    newline = "\n" if output.is_in_a_line else ""
    output.write(f"{newline}[exit {process.returncode}]\n".encode())
    return process.returncode, timed_out


def _run_all(commands: list[str], top: Path, output: _Output, minutes: float) -> tuple[str, int, bool]:
    """Run them until one fails. Returns the last, its exit code, and whether its time ran out."""
    deadline = time.monotonic() + 60 * minutes
    for command in commands:
        exit_code, timed_out = _run(command, top, output, deadline)
        if exit_code:
            break
    return command, exit_code, timed_out


def verify(job: Path, top: Path, commands: list[str], contract: Contract, leftovers: dict[str, str]) -> dict[str, Any]:
    # By the clock that dates files, which may lag a little behind the system's.
    began = (job / "started").stat().st_mtime
    result = _attempt(job, top, commands, contract, leftovers, set())
    if result["rewritten"] and result["rewritten"] == result["changed"] and not result["exit_code"]:
        # Untracked files have changed: a report that the command writes, or work that was edited meanwhile. A second
        # run tells which, and is proof of the edit too.
        result = _attempt(job, top, commands, contract, leftovers | result["made"], set(result["rewritten"]))
    if not (result["exit_code"] or result["changed"]):
        result |= _doubts(job, top, commands, contract, leftovers | result["made"], began)
    return result


def _attempt(
    job: Path, top: Path, commands: list[str], contract: Contract, leftovers: dict[str, str], suspects: set[str]
) -> dict[str, Any]:
    before = snapshot.take(top, leftovers)
    start = time.monotonic()
    with (job / "output").open("wb") as file:
        output = _Output(file, _secrets(top, commands))
        command, exit_code, timed_out = _run_all(commands, top, output, contract.policy.verify_minutes)
        duration_ms = round(1000 * (time.monotonic() - start))
        output.end()
    after = snapshot.take(top)
    differing = snapshot.differing(before.files, after.files)
    made = {path for path in differing if path in after.untracked and (path in suspects or path not in before.files)}
    changed = [path for path in differing if path not in made]
    return {
        "last_command": command,
        "exit_code": exit_code,
        "timed_out": timed_out,
        "duration_ms": duration_ms,
        "changed": changed if before.head == after.head else ["HEAD", *changed],
        "rewritten": [path for path in changed if path in before.untracked],
        "made": {path: after.files[path] for path in made},
        "head": after.head,
        "files": {path: blob for path, blob in after.files.items() if path not in made},
    }


def _doubts(
    job: Path, top: Path, commands: list[str], contract: Contract, leftovers: dict[str, str], began: float
) -> dict[str, Any]:
    """Find what a pass may rest on besides the work: a check that the run has changed, or files that git ignores."""
    now = snapshot.take(top, leftovers)
    changed = changes.evidence(top, now, basis_of(contract)).changed
    if contract.unreviewed:
        today = objects.files_at(top, now.head) | now.files
        changed |= {path: was for path, (was, made) in contract.unreviewed.items() if today.get(path, GONE) == made}
    base = contract.base
    older = {*leftovers, *(base.files if base else ())}
    hidden = ignored.of_a_run(top, changed, (contract.began_here, began), older)
    check = old_check.changes(top, commands, changed)
    found = {"ignored": [path for path in hidden if path not in leftovers], "edited_tests": check.edited_tests}
    if not check.paths:
        return found
    exit_code = None
    with (job / "output").open("ab") as file:
        output = _Output(file, _secrets(top, commands))
        output.write(b"\n[Once more, in a copy, with the check as it stood at the start]\n")
        try:
            if check.put_back is not None:
                with old_check.copy(top, {path: changed[path] for path in check.put_back}) as folder:
                    moved = [old_check.moved(command, top, folder) for command in commands]
                    _, exit_code, _ = _run_all(moved, folder, output, contract.policy.verify_minutes)
        except (OSError, git.Failed) as error:
            output.write(f"[It cannot be put back: {error}]\n".encode(errors="replace"))
        output.end()
    return found | {"check_changes": check.paths, "old_exit_code": exit_code}


def main() -> None:
    job = Path(sys.argv[1])
    with FileLock(job / "running"):
        (job / "started").touch()
        asked = json.loads((job / "asked").read_text())
        contract = Contract.model_validate(asked["contract"])
        result = verify(job, Path(asked["top"]), asked["commands"], contract, asked["leftovers"])
        (job / "partial").write_text(json.dumps(result))
        (job / "partial").replace(job / "result")


if __name__ == "__main__":
    main()
