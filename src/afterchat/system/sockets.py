"""Local sockets that carry open files, and what the system says of the process at their other end. Not on Windows."""

import os
import socket
import stat
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

ARE_THERE = sys.platform != "win32"
_PIECE = 1024 * 1024
_MOST_FILES = 4


def private_folder() -> Path:
    """Give a folder that only this user can enter, or raise OSError.

    Its place depends on no variable, since clients start their servers with few of them. And it is short, as a socket's
    path must be.
    """
    folder = Path(f"/tmp/afterchat-{os.geteuid()}")
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not a private folder of this user's")
    return folder


def is_this_users(path: Path) -> bool:
    return path.stat().st_uid == os.geteuid()


def new() -> socket.socket:
    return socket.socket(socket.AF_UNIX)


def send(connection: socket.socket, content: memoryview, descriptors: Sequence[int]) -> int:
    return socket.send_fds(connection, [content], descriptors) if descriptors else connection.send(content)


def send_if_room(connection: socket.socket, content: bytes) -> None:
    connection.send(content, socket.MSG_DONTWAIT)


def receive(connection: socket.socket, most: int) -> tuple[bytes, list[int]]:
    content, descriptors, _, _ = socket.recv_fds(connection, min(most, _PIECE), _MOST_FILES)
    for one in descriptors:
        os.set_inheritable(one, False)
    return content, descriptors


def try_to_lock(descriptor: int) -> bool:
    """Take a lock that lasts until each copy of the descriptor is closed, in this process and its children."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_open_for_writing(descriptor: int) -> bool:
    import fcntl

    return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDWR


def peer_differs(connection: socket.socket, *, may_be_freer: bool) -> bool:
    """Whether the peer is another user's, or has another network or other filters on its system calls than we have.

    Only Linux tells. Elsewhere the socket's folder keeps other users out, and a sandbox refuses the connection.
    """
    if sys.platform != "linux":
        return False
    pid, user, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    try:
        has_our_network = Path(f"/proc/{pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink()
        more_filters = _filters(pid) - _filters("self")
    except OSError:
        return True
    return user != os.geteuid() or not has_our_network or more_filters > 0 or (more_filters < 0 and not may_be_freer)


def _filters(process: int | str) -> int:
    lines = Path(f"/proc/{process}/status").read_bytes().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith((b"Seccomp:", b"Seccomp_filters:")))
