"""Naming a process so that another can tell, later, that it has ended.

A number alone would not do: it is used again, and means another process in a container, a sandbox or another machine.
"""

import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

_WATCH_S, _KILL_S = 0.25, 2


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


def is_running(process: str) -> bool:
    """Whether it is known to be."""
    boot, namespace, pid, start = process.split("|")
    # Elsewhere the space has the machine's name, which changes with the network, and the start is a time of day.
    is_in_sight = sys.platform != "linux" or (bool(boot) and (boot, namespace) == _space())
    return is_in_sight and bool(start) and _start(int(pid)) == start


def is_busy(pid: int) -> bool:
    """Whether it uses the CPU, or waits for that or for a disk. This watches it for a moment."""
    import psutil

    with suppress(psutil.Error):
        watched = psutil.Process(pid)
        before = watched.cpu_times()[:2]
        time.sleep(_WATCH_S)
        is_waiting = watched.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        return is_waiting or watched.cpu_times()[:2] != before
    return False


def ask_to_end(process: str) -> None:
    """Ask it to end, and do not wait. Not on Windows."""
    import signal

    if is_running(process):
        with suppress(OSError):
            os.kill(int(process.split("|")[2]), signal.SIGTERM)


def end(process: str, *, patience_s: float) -> None:
    """Ask it to end, kill it when the patience is up, and wait until it is gone. Not on Windows."""
    pid = int(process.split("|")[2])
    import signal

    for signals, seconds in (((signal.SIGTERM, signal.SIGCONT), patience_s), ((signal.SIGKILL,), _KILL_S)):
        deadline = time.monotonic() + seconds
        for number in signals:
            if seconds and is_running(process):
                with suppress(OSError):
                    os.kill(pid, number)
        while is_running(process) and time.monotonic() < deadline:
            time.sleep(0.005)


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
