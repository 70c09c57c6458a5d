"""Running a role's program so that none of its processes outlasts its turn, or a harness that was killed."""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from afterchat.schemas import limits
from afterchat.system import shell
from afterchat.system.processes import group

# Every process that a role starts inherits it, also one that leaves its group, as a server in the background does.
MARK = "AFTERCHAT_HARNESS_KEY"
_GRACE_S = 3


def end_all(key: str) -> None:
    def marked() -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                found += [process] * (process.environ().get(MARK) == key and process.pid != os.getpid())
        return found

    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in marked():
            with suppress(psutil.Error):
                end(process)
        deadline = time.monotonic() + _GRACE_S
        while (left := marked()) and time.monotonic() < deadline:
            time.sleep(0.05)
        if not left:
            return


def run(
    command: str | list[str],
    folder: Path,
    environment: dict[str, str],
    files: Path,
    seconds: float,
    tick: Callable[[], None],
) -> int | None:
    """With the files `prompt`, `output` and `errors` for its streams. None if it had to be stopped."""
    with ExitStack() as stack:
        stdin, stdout, stderr = (
            stack.enter_context((files / name).open(mode))
            for name, mode in (("prompt", "rb"), ("output", "wb"), ("errors", "wb"))
        )
        try:
            started = (
                shell.as_one_line(command) if isinstance(command, str) else [shell.program(command[0]), *command[1:]]
            )
            # The group is for those that clear their environment.
            process = stack.enter_context(
                group(started, cwd=folder, env=environment, stdin=stdin, stdout=stdout, stderr=stderr)
            )
        except OSError as error:
            stderr.write(f"It cannot be started: {error}".encode())
            return 127
        stack.callback(end_all, environment[MARK])
        deadline = time.monotonic() + seconds
        while (
            time.monotonic() < deadline
            and max(os.fstat(one.fileno()).st_size for one in (stdout, stderr)) < limits.PRINTED_BYTES
        ):
            with suppress(subprocess.TimeoutExpired):
                return process.wait(min(1, deadline - time.monotonic()))
            tick()
        return None
