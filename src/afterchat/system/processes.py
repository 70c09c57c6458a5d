"""Starting processes apart, ending them with all that they started, and limiting them."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_CREATE_SUSPENDED = 0x4


def apart(command: str | list[str], **how: Any) -> "subprocess.Popen[bytes]":
    """Start a process out of reach of this terminal's Ctrl+C and closing. A string is for the system's shell."""
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        how["creationflags"] = how.get("creationflags", 0) | flags
    return subprocess.Popen(command, shell=isinstance(command, str), start_new_session=True, **how)


@contextmanager
def group(command: str | list[str], **how: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a process apart. When the block ends, so do it and all that it has started."""
    if sys.platform == "win32":
        import psutil
        import win32job

        job = _job(win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
        # It must be in the job before it can start another.
        process = apart(command, creationflags=_CREATE_SUSPENDED, **how)
        try:
            win32job.AssignProcessToJobObject(job, int(process._handle))  # type: ignore[attr-defined]
            psutil.Process(process.pid).resume()
            yield process
        finally:
            win32job.TerminateJobObject(job, 1)
            process.kill()
            process.wait()
    else:
        process = apart(command, **how)
        try:
            yield process
        finally:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()


def _job(flags: int, **limits: int) -> Any:
    import win32job

    job, kind = win32job.CreateJobObject(None, ""), win32job.JobObjectExtendedLimitInformation
    settings = win32job.QueryInformationJobObject(job, kind) | limits
    settings["BasicLimitInformation"]["LimitFlags"] = flags
    win32job.SetInformationJobObject(job, kind, settings)
    return job


def limit_this_one(memory: int, seconds: int) -> None:
    """Limit this process's memory and time. macOS does not limit memory, and Windows does not limit time."""
    if sys.platform == "win32":
        import win32api
        import win32job

        with suppress(win32job.error):
            job = _job(win32job.JOB_OBJECT_LIMIT_PROCESS_MEMORY, ProcessMemoryLimit=memory)
            win32job.AssignProcessToJobObject(job, win32api.GetCurrentProcess())
    else:
        import resource

        for limit, most in ((resource.RLIMIT_AS, memory), (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_CORE, 0)):
            with suppress(ValueError, OSError):
                resource.setrlimit(limit, (most, most))
