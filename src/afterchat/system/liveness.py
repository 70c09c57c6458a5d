"""Naming a process so that another can tell, later, that it has ended.

A number alone would not do: it is used again, and means another process in a container, a sandbox or another machine.
"""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path


def this_process() -> str:
    return "|".join([*_space(), str(os.getpid()), _start(os.getpid()) or ""])


def has_ended(process: str, *, is_of_this_machine: bool = False) -> bool:
    """Whether it is known to have. With `is_of_this_machine`, so has one from before the machine last started."""
    if process.count("|") != 3:
        return False
    boot, namespace, pid, start = process.split("|")
    our_boot, our_namespace = _space()
    if not (boot and our_boot and pid.isdecimal() and 0 < int(pid) < 2**31):
        return False
    can_see = namespace == our_namespace if boot == our_boot else is_of_this_machine
    return can_see and _start(int(pid)) not in (start, "")


def _space() -> tuple[str, str]:
    """Name this start of the system, and the namespace in which processes are numbered."""
    if sys.platform != "linux":
        import psutil

        return f"{socket.gethostname()[:100]}@{psutil.boot_time():.0f}", ""
    with suppress(OSError):
        # A sandbox may have numbers of its own and still show the machine's /proc.
        if Path("/proc/self").readlink().name == str(os.getpid()):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
            return boot, str(Path("/proc/self/ns/pid").stat().st_ino)
    return "", ""


def _start(pid: int) -> str | None:
    """Say when the process with that number started. None if there is none, and empty if it may not be looked at."""
    if sys.platform != "linux":
        import psutil

        try:
            return f"{psutil.Process(pid).create_time():.0f}"
        except psutil.NoSuchProcess:
            return None
        except psutil.Error:
            return ""
    # Not by psutil, whose time moves when the clock is set.
    try:
        os.kill(pid, 0)
        state, *rest = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except ProcessLookupError:
        return None
    except OSError:
        return ""
    return None if state == b"Z" else rest[18].decode()
