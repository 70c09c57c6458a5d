"""Telling from an error what is the matter with a database or a disk."""

import errno
import os
import shutil
import sqlite3
from contextlib import suppress
from typing import Literal

from afterchat import config
from afterchat.content.unreadable import is_disk_full

Cause = Literal["busy", "full", "read-only", "damaged"]
# By code, since a server's messages are in its own language.
_OF_POSTGRESQL: dict[str, Cause] = {
    "55P03": "busy",
    "53100": "full",
    "25006": "read-only",
    "XX001": "damaged",
    "XX002": "damaged",
}
_SIGNS_OF_DAMAGE = ("malformed", "not a database", "no such table", "no such column", "Could not decode")
# SQLite begins with a file of 32 KB.
_NEXT_TO_NOTHING = 64 * 1024


def of(error: BaseException) -> Cause | None:
    if isinstance(error, OSError):
        if is_disk_full(error):
            return "full"
        return "read-only" if error.errno == errno.EROFS or (_is_denied(error) and _is_read_only()) else None
    # Django wraps the driver's own.
    driver = error.__cause__ or error
    if config.database_url():
        return _OF_POSTGRESQL.get(getattr(driver, "sqlstate", None) or "")
    if not isinstance(driver, sqlite3.Error):
        return None
    code = getattr(driver, "sqlite_errorname", "")
    if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return "busy"
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or any(sign in str(error) for sign in _SIGNS_OF_DAMAGE):
        return "damaged"
    if code.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")) and (found := _of_the_folder()):
        return found
    # A quota fails the write itself, on a disk that has room.
    if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
        return "full"
    return "read-only" if code.startswith("SQLITE_READONLY") else None


def _of_the_folder() -> Cause | None:
    """What is wrong with the data folder, since SQLite does not say why it cannot make a file."""
    if _is_read_only():
        return "read-only"
    with suppress(OSError):
        if shutil.disk_usage(config.home()).free < _NEXT_TO_NOTHING:
            return "full"
    return None


def _is_read_only() -> bool:
    """Try to make a file in the data folder. A sandbox may forbid that, though the folder's mode allows it."""
    try:
        probe = config.home() / f"probe-{os.urandom(8).hex()}"
        probe.touch(mode=0o600)
        probe.unlink()
    except OSError as error:
        return _is_denied(error)
    return False


def _is_denied(error: OSError) -> bool:
    return error.errno in (errno.EROFS, errno.EACCES, errno.EPERM)
