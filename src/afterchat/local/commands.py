"""Running a project's own commands, such as its verify command: strictly, within a time, and with masked output."""

import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from afterchat.content import masking
from afterchat.domain import limits
from afterchat.local import prepared
from afterchat.system import processes, shell
from afterchat.text import scripts

_PIECE = 64 * 1024


class Ended(NamedTuple):
    command: str
    exit_code: int
    timed_out: bool


class Output:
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
        with suppress(OSError, ValueError), stream:
            while data := stream.read(_PIECE):
                self.write(masker.feed(data))
            self.write(masker.rest())

    def end(self) -> None:
        if self.dropped:
            self.file.write(f"\n[{self.dropped:,} bytes are left out here]\n".encode())
        self.file.writelines(list(self.tail))


def secrets_of(top: Path, commands: list[str]) -> list[bytes]:
    copied = {(top / name).parent for name in prepared.read(top).copies if ".env" in name}
    return [
        *masking.secrets_in(os.environ),
        *(secret for folder in {top, *copied} for secret in masking.secrets_in_env_files(folder)),
        *masking.secrets_in_commands(*commands),
    ]


def _stopping_at_a_failure(command: str) -> str | list[str]:
    if sys.platform == "win32":
        return shell.as_one_line(command)
    # Debian's sh has no pipefail.
    if scripts.needs_pipefail(command) and (bash := shell.which("bash")):
        return [bash, "-c", scripts.strict(command, has_pipefail=True)]
    return scripts.strict(command, has_pipefail=False)


def run_all(
    commands: list[str],
    top: Path,
    output: Output,
    minutes: float,
    environment: Mapping[str, str] | None = None,
    tick: Callable[[], None] = lambda: None,
) -> Ended:
    """Run them until one fails, and tell of the last. `tick` is called each second, and may raise to stop them."""
    deadline = time.monotonic() + 60 * minutes
    for command in commands:
        ended = _run(command, top, output, deadline, environment, tick)
        if ended.exit_code:
            break
    return ended


def _run(
    command: str,
    top: Path,
    output: Output,
    deadline: float,
    environment: Mapping[str, str] | None,
    tick: Callable[[], None],
) -> Ended:
    output.write(masking.masked(f"$ {command}\n", output.secrets, tokens=True).encode())
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # All of it ends also after a success: a server that it left running would hold the pipe open.
    with processes.group(_stopping_at_a_failure(command), cwd=top, env=environment, bufsize=0, **pipes) as process:
        reader = threading.Thread(target=output.copy, args=[process.stdout], daemon=True)
        reader.start()
        while process.poll() is None and time.monotonic() < deadline:
            try:
                process.wait(min(max(deadline - time.monotonic(), 0), 1))
            except subprocess.TimeoutExpired:
                tick()
        timed_out = process.poll() is None
    reader.join(2)
    newline = "\n" if output.is_in_a_line else ""
    output.write(f"{newline}[exit {process.returncode}]\n".encode())
    return Ended(command, process.returncode, timed_out)
