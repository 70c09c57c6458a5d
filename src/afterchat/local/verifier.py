"""The process that runs the verify command. It outlives the call that started it, and leaves its result in a folder."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from filelock import FileLock

from afterchat.content.git import GONE
from afterchat.local import changes, git, ignored, objects, old_check, snapshot
from afterchat.local.basis import basis_of
from afterchat.local.commands import Output, run_all, secrets_of
from afterchat.schemas.work import Contract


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
        output = Output(file, secrets_of(top, commands))
        command, exit_code, timed_out = run_all(commands, top, output, contract.policy.verify_minutes)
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
        output = Output(file, secrets_of(top, commands))
        output.write(b"\n[Once more, in a copy, with the check as it stood at the start]\n")
        try:
            if check.put_back is not None:
                with old_check.copy(top, {path: changed[path] for path in check.put_back}) as folder:
                    moved = [old_check.moved(command, top, folder) for command in commands]
                    _, exit_code, _ = run_all(moved, folder, output, contract.policy.verify_minutes)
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
