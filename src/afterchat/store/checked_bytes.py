"""Stored bytes, given out only if they are still those that were stored."""

import hashlib
from functools import lru_cache
from pathlib import Path

from afterchat import config
from afterchat.errors import Unavailable
from afterchat.store import blobs

# Reading a few lines of a larger file must not cost what reading all of it does. `doctor --full` checks those.
_CHECKED_FOR_A_PART = 4 * 1024**2


def path(sha256: str, size: int, ref: str, *, whole: bool = True) -> Path:
    found = blobs.path(sha256, size, ref)
    if (whole or size <= _CHECKED_FOR_A_PART) and _has_changed(found):
        raise Unavailable(
            f"The bytes of {ref} have changed on the disk since they were stored. Put {found} back from a backup, or "
            "store the same file again."
        )
    return found


def has(sha256: str, size: int) -> bool:
    """Whether the bytes are there and unchanged, as far as a read of a part would tell."""
    if not blobs.has(sha256, size):
        return False
    return bool(config.bucket()) or size > _CHECKED_FOR_A_PART or not _has_changed(blobs.path(sha256, size, sha256))


def _has_changed(file: Path) -> bool:
    if config.bucket():  # Its bytes are checked as they are fetched.
        return False
    status = file.stat()
    return _digest(file, status.st_ino, status.st_mtime_ns) != file.name


@lru_cache(maxsize=1000)
def _digest(file: Path, *version: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
