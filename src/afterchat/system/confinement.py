"""What a process is confined by: its limits, and on Linux its namespaces and filters. Not on Windows."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path


def limits() -> dict[str, int]:
    """Give those of this process's limits that can make an operation fail, by the options of `ulimit`."""
    import resource

    kinds = {"f": resource.RLIMIT_FSIZE, "v": resource.RLIMIT_AS, "d": resource.RLIMIT_DATA, "t": resource.RLIMIT_CPU}
    found = {f"ulimit -{option}": resource.getrlimit(kind)[0] for option, kind in kinds.items()}
    return {name: most for name, most in found.items() if most != resource.RLIM_INFINITY}


def is_sandboxed() -> bool:
    """Whether it may gain no privileges, which each sandbox on Linux demands."""
    with suppress(OSError):
        return b"NoNewPrivs:\t1" in Path("/proc/self/status").read_bytes()
    return False


def degree() -> int:
    """Count the ways in which this process is held back."""
    return len(limits()) + is_sandboxed() + (os.getpriority(os.PRIO_PROCESS, 0) > 0)


def peer_differs(connection: socket.socket, *, may_be_freer: bool) -> bool:
    """Whether the peer is another user's, or has other namespaces or other filters on its system calls than we have.

    A service is often confined, so with `may_be_freer` the peer may have fewer filters, and other mounts.
    Only Linux tells. Elsewhere the socket's folder keeps other users out, and a sandbox refuses the connection.
    """
    if sys.platform != "linux":
        return False
    import struct

    pid, user, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    kinds = ("net",) if may_be_freer else ("net", "mnt")
    try:
        is_elsewhere = any(_namespace(pid, kind) != _namespace("self", kind) for kind in kinds)
        more_filters = _filters(pid) - _filters("self")
    except OSError:
        return True
    return user != os.geteuid() or is_elsewhere or more_filters > 0 or (more_filters < 0 and not may_be_freer)


def _namespace(process: int | str, kind: str) -> Path:
    return Path(f"/proc/{process}/ns/{kind}").readlink()


def _filters(process: int | str) -> int:
    lines = Path(f"/proc/{process}/status").read_bytes().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith((b"Seccomp:", b"Seccomp_filters:")))
