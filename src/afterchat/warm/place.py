"""Where a store's warm process is found: by a file that it keeps locked, and by a socket that is named after that.

`warm.lock` is locked for as long as the process lives. The first caller takes the lock, binds the socket, and hands
both to the process that it starts, so others can connect at once.
"""

import json
import os
import socket
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from afterchat import __version__, config
from afterchat.system import liveness, sockets

_BACKLOG = 128
# A socket that is newer may be about to listen.
_BINDING_S = 10


class Holder(NamedTuple):
    """What the warm process writes in the file, so that it can be named and ended when it does not answer."""

    pid: int
    # As `system/liveness.py` names it.
    process: str
    version: str
    started_at: float
    is_server: bool


def lock_file() -> Path:
    if url := config.server_url():
        return config.cache_folder() / "servers" / f"warm-{zlib.crc32(url.encode()):08x}.lock"
    if url := config.database_url():
        return config.home() / f"warm-{zlib.crc32(os.fsencode(url)):08x}.lock"
    return config.home() / "warm.lock"


def log_file() -> Path:
    return lock_file().with_suffix(".log")


def open_lock() -> int:
    """Open the file for writing, or raise OSError. Who can do that could write to the store without any help."""
    file = lock_file()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Under sudo, it would leave a file that the folder's owner cannot open.
    if not sockets.is_this_users(file.parent):
        raise PermissionError(f"{file.parent} is another user's")
    for needed in (file.parent, file.with_name("afterchat.db")):
        if needed.exists() and not os.access(needed, os.W_OK):
            raise PermissionError(f"{needed} is read-only")
    return os.open(file, os.O_RDWR | os.O_CREAT, 0o600)


def socket_path(lock: int) -> Path:
    # Outside the data folder, which people copy, and whose path may be too long for a socket.
    status = os.fstat(lock)
    return sockets.private_folder() / f"{status.st_dev:x}-{status.st_ino:x}.sock"


def take(lock: int) -> socket.socket | None:
    """Lock the file and listen, unless another process has. Callers can then connect, and wait for an answer."""
    if not sockets.try_to_lock(lock):
        return None
    os.ftruncate(lock, 0)
    path = socket_path(lock)
    path.unlink(missing_ok=True)
    listener = sockets.new()
    try:
        listener.bind(str(path))
        path.chmod(0o600)
        listener.listen(_BACKLOG)
    except OSError:
        listener.close()
        raise
    return listener


def sign(lock: int, *, is_server: bool) -> None:
    holder = Holder(os.getpid(), liveness.this_process(), __version__, time.time(), is_server)
    with suppress(OSError):  # The disk may be full.
        os.pwrite(lock, json.dumps(holder._asdict()).encode(), 0)


def holder() -> Holder | None:
    """Name the warm process, if one runs and this process can see it."""
    with suppress(OSError, ValueError, AttributeError):
        written = json.loads(lock_file().read_bytes())
        found = Holder(**{name: written.get(name) for name in Holder._fields})
        # A copy of the data folder names the original's process.
        if liveness.is_running(found.process) and is_taken():
            return found
    return None


def is_taken() -> bool:
    with suppress(OSError), lock_file().open("rb") as opened:
        return sockets.ARE_THERE and not sockets.try_to_lock(opened.fileno())
    return False


def used_since(own_socket: Path, most: int) -> bool:
    """Whether so many of this user's warm processes have had a caller after this one's last."""
    with suppress(OSError):
        last = own_socket.stat().st_mtime
        later = [other for other in own_socket.parent.iterdir() if other.stat().st_mtime > last]
        return len(later) >= most and sum(map(_is_alive, later)) >= most
    return False


def _is_alive(path: Path) -> bool:
    """Whether a process listens there. The socket of one that was killed is removed."""
    with sockets.new() as connection, suppress(OSError):
        connection.setblocking(False)
        try:
            connection.connect(str(path))
        except ConnectionRefusedError:
            if time.time() - path.stat().st_mtime > _BINDING_S:
                path.unlink()
            return False
    return True
