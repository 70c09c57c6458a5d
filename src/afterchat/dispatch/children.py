"""A dispatcher's jobs and its landing, as processes: starting, following and ending them."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from afterchat.clients import launch
from afterchat.content.text import shown
from afterchat.dispatch.worker import Job
from afterchat.errors import Conflict
from afterchat.harness import loop, processes
from afterchat.harness.run import Desk
from afterchat.system import disk, liveness

# To hand its task over, and to record why it stopped.
_PATIENCE_S = 30


@dataclass
class Log:
    """What a child prints. It is a file, which a child can go on writing when its dispatcher is gone."""

    file: Path
    read_to: int = 0
    last_line: str = ""

    def new_lines(self) -> list[str]:
        with suppress(FileNotFoundError), self.file.open("rb") as stream:
            stream.seek(self.read_to)
            whole = stream.read().rpartition(b"\n")
            self.read_to += len(whole[0] + whole[1])
            lines = [line for line in shown(whole[0]).splitlines() if line.strip()]
            self.last_line = lines[-1] if lines else self.last_line
            return lines
        return []


def start(arguments: list[str], log: Log, *, output: Path | None = None) -> "subprocess.Popen[bytes]":
    """Start an `afterchat` command as the person. It stays in our group, so that Ctrl+C reaches it too."""
    with log.file.open("wb") as errors, (output or Path(os.devnull)).open("wb") as printed:
        return subprocess.Popen(
            [*launch.program(), *arguments], stdin=subprocess.DEVNULL, stdout=printed, stderr=errors
        )


@dataclass
class Running:
    job: Job
    log: Log
    # None for a job that an earlier dispatcher of this night has started.
    process: "subprocess.Popen[bytes] | None" = None

    @classmethod
    def started(cls, folder: Path, job: Job, identity: list[str]) -> "Running":
        file = folder / f"{job.task}.json"
        disk.write_private(file, job.model_dump_json().encode())
        log = Log(file.with_suffix(".log"))
        return cls(job, log, start(["harness", "job", str(file), *identity], log))

    @classmethod
    def adopted(cls, folder: Path, task: str) -> "Running | None":
        file = folder / f"{task}.json"
        with suppress(OSError, ValueError):
            log = Log(file.with_suffix(".log"))
            log.new_lines()
            return cls(Job.model_validate_json(file.read_bytes()), log)
        return None

    def has_ended(self, desk: Desk) -> bool:
        return self.process.poll() is not None if self.process else not is_locked(desk, self.job.task)

    def interrupt(self) -> None:
        if self.process:
            self.process.terminate()
            return
        with suppress(OSError, ValueError):
            liveness.ask_to_end(self.log.file.with_suffix(".process").read_text())


def is_locked(desk: Desk, task: str) -> bool:
    try:
        with loop.task_lock(desk, task):
            return False
    except Conflict:
        return True


def end(desk: Desk, jobs: Iterable[Running]) -> None:
    """Interrupt these jobs, and wait for them. Nothing that they have started is left."""
    jobs = list(jobs)
    # On Windows that would kill them. Ctrl+C has reached them there, through the console.
    if sys.platform != "win32":
        for one in jobs:
            one.interrupt()
    deadline = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline and not all(one.has_ended(desk) for one in jobs):
        time.sleep(0.05)
    for one in jobs:
        if one.process and one.process.poll() is None:
            one.process.kill()
            one.process.wait()
        end_leftovers(desk, one.job.task, one.job.key)


def end_leftovers(desk: Desk, task: str, key: str) -> None:
    """End what a killed job has left running. If the task is locked, those processes are another job's."""
    with suppress(Conflict), loop.task_lock(desk, task):
        processes.end_all(key)


def without_time(line: str) -> str:
    """A child begins each line of its progress with the time, and so does the dispatcher."""
    return re.sub(r"^[0-9]{2}:[0-9]{2}:[0-9]{2} ", "", line)
