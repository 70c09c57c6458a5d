"""Writing, flushing and naming files."""

import os
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

_FORBIDDEN = re.compile(r'[\x00-\x1f<>:"/\\|?*]')
_DEVICE = re.compile(r"(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))")


def flush(path: Path) -> None:
    """Flush a file's bytes, or a folder's names, to the disk."""
    if sys.platform == "win32" and path.is_dir():
        return  # It cannot be opened there. NTFS journals its names.
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        flush_open(descriptor)
    finally:
        os.close(descriptor)


def flush_open(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # There fsync stops at the drive's cache. But it is all that some file systems have, such as a network's.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def write_private(file: Path, content: bytes) -> None:
    """Write a file that only its owner may read. After a crash it is the old one or the new, and whole."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}")
    try:
        with os.fdopen(descriptor, "wb") as new:
            new.write(content)
            new.flush()
            flush_open(descriptor)
        Path(name).replace(file)
    finally:
        Path(name).unlink(missing_ok=True)
    flush(file.parent)


def portable_name(name: str) -> str:
    """A name that every common file system takes. On Windows, `C:a` is on another drive, and `aux.c` a device."""
    return _DEVICE.sub(r"\1_", _FORBIDDEN.sub("_", name).rstrip(". ")) or "_"


def local_name(name: str) -> str:
    return portable_name(name) if sys.platform == "win32" else name


def without_scheme(given: str) -> str:
    """A path, which may be written as a `file://` URL."""
    if (path := given.removeprefix("file://")) == given:
        return given
    return re.sub(r"^/(?=[A-Za-z]:)", "", unquote(path)) if sys.platform == "win32" else path


def lies_in(path: Path, folder: Path) -> bool:
    """Whether the path is in the folder, however either is spelt, as on a disk that ignores letter case."""
    for one in (path, *path.parents):
        with suppress(OSError, ValueError):
            if one == folder or one.samefile(folder):
                return True
    return False
