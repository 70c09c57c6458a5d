"""Holding a workspace to its memory and its number of processes by looking, for where no cgroup does."""

import os
import re
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from afterchat.schemas.runners import Spec

LOOK_S = 0.2
_MB = 1024**2
# With thousands of processes a look is slow, and the runner may be a thread of the server.
_PAUSE_PER_LOOK = 10
_FIGURE = re.compile(r"^(Threads|Rss\w+|VmSwap|Pss_\w+|SwapPss):\s+(\d+)", re.MULTILINE)


def processes(pid: int) -> list[Path]:
    """The processes of the namespace that `pid` is the first of, as folders of its own /proc."""
    with suppress(OSError):
        return [one for one in Path(f"/proc/{pid}/root/proc").iterdir() if one.name.isdigit()]
    return []


def _figures(file: Path) -> dict[str, int]:
    """Read a file of lines such as `RssAnon: 12 kB`. The result is empty if its process has ended."""
    with suppress(OSError):
        return {name: int(figure) for name, figure in _FIGURE.findall(file.read_bytes().decode("latin-1"))}
    return {}


def _bytes(figures: dict[str, int], *names: str) -> int:
    return 1024 * sum(figures.get(name, 0) for name in names)


class Watchdog:
    def __init__(self, spec: Spec, pid: int, on_kill: Callable[[str], None], stop_all: Callable[[str], None]) -> None:
        self.spec, self.pid, self.on_kill, self.stop_all = spec, pid, on_kill, stop_all
        self.most_bytes = spec.memory_mb * _MB
        self.too_much = f"the workspace used more than its {spec.memory_mb:,} MB of memory"

    def watch(self, ended: threading.Event) -> None:
        pause = LOOK_S
        while not ended.wait(pause):
            started = time.thread_time()
            with suppress(OSError):
                self._look()
            pause = max(LOOK_S, _PAUSE_PER_LOOK * (time.thread_time() - started))

    def _look(self) -> None:
        statuses = {one: _figures(one / "status") for one in processes(self.pid)}
        if sum(status.get("Threads", 0) for status in statuses.values()) > self.spec.pids:
            self.stop_all(f"the workspace had more than its {self.spec.pids:,} processes and threads")
            return
        in_files = self._in_memory_files()
        if in_files > self.most_bytes:
            self.stop_all(f"{self.too_much}, in /dev/shm")
            return
        rough = {one: _bytes(status, "RssAnon", "RssShmem", "VmSwap") for one, status in statuses.items()}
        if in_files + sum(rough.values()) > self.most_bytes:
            self._kill_the_largest(rough, in_files)

    def _in_memory_files(self) -> int:
        disk = os.statvfs(f"/proc/{self.pid}/root/dev/shm")
        return (disk.f_blocks - disk.f_bfree) * disk.f_frsize

    def _kill_the_largest(self, rough: dict[Path, int], in_files: int) -> None:
        """Kill the largest processes by exact figures, which are slow to get. Rough ones repeat shared pages."""
        own, shared = {}, {}
        for process, size in rough.items():
            exact = _figures(process / "smaps_rollup")
            if "Pss_Anon" in exact:
                own[process] = _bytes(exact, "Pss_Anon", "SwapPss")
            else:
                own[process] = size if process.exists() else 0
            shared[process] = _bytes(exact, "Pss_Shmem")
        # A file in /dev/shm that is mapped is in both.
        excess = sum(own.values()) + max(in_files, sum(shared.values())) - self.most_bytes
        sizes = {one: own[one] + shared[one] for one in own if one.name != "1"}
        # With most of it in files, the next command would be killed too.
        if excess > 0 and in_files > sum(sizes.values()):
            self.stop_all(f"{self.too_much}, in /dev/shm")
            return
        for process in sorted(sizes, key=sizes.__getitem__, reverse=True):
            if excess <= 0:
                return
            self.on_kill(self.too_much)
            excess -= sizes[process]
            _kill(process)


def _kill(process: Path) -> None:
    """Kill a process by its folder, since its number is the workspace's own."""
    with suppress(FileNotFoundError, ProcessLookupError):
        descriptor = os.open(process, os.O_RDONLY)
        try:
            signal.pidfd_send_signal(descriptor, signal.SIGKILL)
        finally:
            os.close(descriptor)
