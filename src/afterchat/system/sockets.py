"""Local sockets that carry open files. Not on Windows."""

import os
import socket
import stat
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


def is_closed_by_peer(connection: socket.socket) -> bool:
    try:
        return not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except BlockingIOError:
        return False
    except OSError:
        return True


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
