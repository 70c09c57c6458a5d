"""Running a role's program so that none of its processes outlasts its turn, or a harness that was killed."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from afterchat.domain import limits
from afterchat.harness.streams import Streams
from afterchat.system import shell
from afterchat.system.processes import group

# Every process that a role starts inherits it, also one that leaves its group, as a server in the background does.
MARK = "AFTERCHAT_HARNESS_KEY"
_GRACE_S = 3


@contextmanager
def marking(key: str) -> Iterator[None]:
    """Marks what this process starts meanwhile. A verify command must not go on while its files are moved."""
    os.environ[MARK] = key
    try:
        yield
    finally:
        del os.environ[MARK]


def end_all(key: str) -> None:
    def marked() -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(MARK) == key and process.pid != os.getpid():
                    found.append(process)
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
    streams: Streams,
    seconds: float,
    tick: Callable[[], None],
) -> int | None:
    """Run a command, and return its exit code, or None if it had to be stopped."""
    stdin, stdout, stderr = streams.prompt, streams.output.file, streams.errors.file
    with ExitStack() as stack:
        try:
            if isinstance(command, str):
                command = shell.as_one_line(command)
            else:
                command = [shell.program(command[0]), *command[1:]]
            # The group is for those that clear their environment.
            process = stack.enter_context(
                group(command, cwd=folder, env=environment, stdin=stdin, stdout=stdout, stderr=stderr)
            )
        except OSError as error:
            stderr.write(f"It cannot be started: {error}".encode())
            stderr.flush()
            return 127
        stack.callback(end_all, environment[MARK])
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and max(streams.output.size(), streams.errors.size()) < limits.PRINTED_BYTES:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(min(1, deadline - time.monotonic()))
            streams.output.follow()
            streams.errors.follow()
            tick()
        return None
