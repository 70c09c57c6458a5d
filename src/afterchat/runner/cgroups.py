"""The limits that the kernel can hold a sandbox to, where the runner may ask for them."""

import os
import shutil
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

from afterchat.schemas.runners import Spec

_V1_PIDS = Path("/sys/fs/cgroup/pids")
_OWN_LIMIT = 'cat "/sys/fs/cgroup$(sed -n s/^0:://p /proc/self/cgroup)/memory.max"'
_TRIAL_MB = 64


def in_a_scope(spec: Spec) -> list[str]:
    """What to put before a command, for systemd to limit it. Nothing where it cannot."""
    options = _scope_options()
    return _scope(options, spec.memory_mb, spec.pids) if options else []


def _scope(options: tuple[str, ...], memory_mb: int, pids: int) -> list[str]:
    runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.geteuid()}"
    limits = [f"--property={one}" for one in (f"MemoryMax={memory_mb}M", "MemorySwapMax=0", f"TasksMax={pids}")]
    return ["env", f"XDG_RUNTIME_DIR={runtime}", *options, *limits, "--", "env", "-u", "XDG_RUNTIME_DIR"]


@cache
def _scope_options() -> tuple[str, ...]:
    """Find systemd-run's options by a trial, since systemd also accepts a limit that it has no controller for."""
    program = shutil.which("systemd-run")
    if not (program and Path("/run/systemd/system").is_dir()):
        return ()
    usual = (program, "--user" if os.geteuid() else "--system", "--scope", "--quiet", "--collect")
    # From version 253, one process that is killed for its memory would end the scope. Earlier ones refuse the option.
    for options in ((*usual, "--property=OOMPolicy=continue"), usual):
        trial = [*_scope(options, _TRIAL_MB, 64), "sh", "-c", _OWN_LIMIT]
        with suppress(OSError, subprocess.TimeoutExpired):
            done = subprocess.run(trial, env={}, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
            if done.stdout.strip() == b"%d" % (_TRIAL_MB * 1024**2):
                return options
    return ()


def _v1_group(spec: Spec) -> Path:
    """The workspace's cgroup. It lies within the runner's own, whose limits then still hold."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers == "pids":
            return _V1_PIDS / path.lstrip("/") / f"afterchat-{spec.id}"
    raise FileNotFoundError


def limit_processes(spec: Spec, pid: int) -> None:
    """Limit root's processes on cgroup v1. The limit that the helper sets does not bind them."""
    with suppress(OSError):
        group = _v1_group(spec)
        group.mkdir(exist_ok=True)
        (group / "pids.max").write_text(str(spec.pids))
        (group / "cgroup.procs").write_text(str(pid))


def remove(spec: Spec) -> None:
    with suppress(OSError):
        _v1_group(spec).rmdir()
