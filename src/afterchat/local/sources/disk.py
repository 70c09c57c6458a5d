"""A source's files, within the limits of an import."""

import os
from datetime import UTC, datetime
from pathlib import Path

from afterchat.domain import limits
from afterchat.errors import Refused
from afterchat.formats.documents import SUFFIXES


def is_note(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def shown(path: str | Path) -> str:
    return str(path).encode(errors="replace").decode()


def is_gone(path: Path) -> bool:
    """Whether it is certain that nothing is there. A folder that may not be read leaves that open."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (OSError, ValueError):
        pass
    return False


def repository_of(path: Path) -> Path | None:
    return next((above for above in (path, *path.parents) if os.path.lexists(above / ".git")), None)


def modified(status: os.stat_result) -> datetime | None:
    try:
        return datetime.fromtimestamp(status.st_mtime, UTC)
    except (ValueError, OverflowError, OSError):
        return None


def content_of(path: Path) -> bytes:
    # A pipe or a device has no size, so the read is bounded too.
    if path.stat().st_size <= limits.IMPORT_BYTES:
        with path.open("rb") as file:
            if len(content := file.read(limits.IMPORT_BYTES + 1)) <= limits.IMPORT_BYTES:
                return content
    raise Refused(f"{path} is over the limit of 256 MB for an import. Split it by lines, and import each part.")
