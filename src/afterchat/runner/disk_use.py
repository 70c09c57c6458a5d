"""Holding a workspace to its room on the disk by measuring, since a quota needs root and a prepared file system."""

import shutil
import stat
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from afterchat.runner.watchdog import LOOK_S, processes

_MB = 1024**2
# The store may be on the same disk.
RESERVE_BYTES = 256 * _MB
# What a full workspace may still write, since deleting things often takes a lock file or an index.
SLACK_BYTES = 4 * _MB
# For the runner's own commands, which keep the work of a full workspace too.
_OWN_BYTES = 1024 * _MB
_AGAIN_S = 10


class DiskUse:
    def __init__(self, folder: Path, most_mb: int) -> None:
        self.folder, self.most_bytes = folder, most_mb * _MB
        # These are the running helper's: its process, and a container's own layer.
        self.pid: int | None = None
        self.layers: list[Path] = []
        self.why_full = ""
        self.used = self.free = 0
        # It is stopped for growing beyond this. None until it has been measured.
        self.ceiling: int | None = None
        self.due = 0.0
        self.lock = threading.Lock()

    def watch(self, ended: threading.Event, is_keeping: Callable[[], bool], stop_all: Callable[[str], None]) -> None:
        while not ended.wait(LOOK_S):
            with suppress(OSError):
                if self._may_have_grown() and not self.measure(_OWN_BYTES if is_keeping() else 0):
                    stop_all(self.why_full)

    def is_full(self) -> bool:
        """Whether it is full, measured afresh if the last command may have made room or grown it unseen."""
        if self.why_full or self._may_have_grown():
            self.measure()
        return bool(self.why_full)

    def most_for_a_file(self) -> int:
        return SLACK_BYTES if self.is_full() else self.most_bytes

    def _may_have_grown(self) -> bool:
        """Guess from the disk's free space, which is quick to ask for. Measuring is slow."""
        if self.ceiling is None:
            return True
        taken = self.free - shutil.disk_usage(self.folder).free
        # What others have freed meanwhile may hide what it has taken.
        return taken > self.ceiling - self.used or (taken != 0 and time.monotonic() > self.due)

    def measure(self, more: int = 0) -> bool:
        """Measure it, and return whether it has kept below its ceiling, or within `more` of it."""
        with self.lock:
            started = time.monotonic()
            self.free = shutil.disk_usage(self.folder).free
            self.used = _size([self.folder, *self.layers]) + self._deleted_but_open()
            self.due = time.monotonic() + max(_AGAIN_S, 50 * (time.monotonic() - started))
            allowed = min(self.most_bytes, self.used + self.free - RESERVE_BYTES)
            self.why_full = self._why_full()
            ceiling = max(allowed, self.used + SLACK_BYTES) if self.why_full else allowed
            if self.ceiling is None or not self.why_full:
                self.ceiling = ceiling
                return True
            is_within = self.used <= self.ceiling + more
            self.ceiling = min(ceiling, self.ceiling) if is_within else ceiling
            return is_within

    def _why_full(self) -> str:
        if self.used > self.most_bytes:
            return f"the workspace has more than its {self.most_bytes // _MB:,} MB on the disk"
        if self.free < RESERVE_BYTES:
            return f"the machine's disk has less than {RESERVE_BYTES // _MB} MB free"
        return ""

    def _deleted_but_open(self) -> int:
        """The size of the files that are deleted but still open, as temporary files are."""
        if not self.pid:
            return 0
        device = self.folder.stat().st_dev
        sizes = {}
        for process in processes(self.pid):
            for descriptor in _listed(process / "fd"):
                with suppress(OSError):
                    about = descriptor.stat()
                    if stat.S_ISREG(about.st_mode) and about.st_dev == device and not about.st_nlink:
                        sizes[about.st_ino] = 512 * about.st_blocks
        return sum(sizes.values())


def _listed(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []


def _size(folders: list[Path]) -> int:
    command = [shutil.which("du") or "/usr/bin/du", "-skxc", *map(str, folders)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    lines = done.stdout.splitlines()
    return 1024 * int(lines[-1].split()[0]) if lines else 0
