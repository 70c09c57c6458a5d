"""What the helper can see of other processes. Without /proc, as on macOS, it sees none."""

from __future__ import annotations

import os
import stat
from collections import namedtuple
from contextlib import suppress

Process = namedtuple("Process", "pid is_busy parent group session")  # Importing `typing` would slow every start.


def _listed(folder: str) -> list[str]:
    with suppress(OSError):
        return [name for name in os.listdir(folder) if name.isdigit()]
    return []


def processes() -> list[Process]:
    found = []
    for name in _listed("/proc"):
        with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            state, parent, group, session = file.read().rpartition(b")")[2].split()[:4]
            found.append(Process(int(name), state in (b"R", b"D"), int(parent), int(group), int(session)))
    return found


def writer_of(path: str) -> int | None:
    """Find a process that has the file open for writing."""
    for name in _listed("/proc"):
        for number in _listed(f"/proc/{name}/fd"):
            link = f"/proc/{name}/fd/{number}"
            with suppress(OSError):
                if os.readlink(link) == path and os.lstat(link).st_mode & stat.S_IWUSR:
                    return int(name)
    return None
