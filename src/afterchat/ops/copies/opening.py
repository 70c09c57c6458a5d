"""Telling which kind of copy a path holds, and opening it for reading."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from afterchat import config
from afterchat.errors import Refused
from afterchat.ops.copies import database_reader
from afterchat.ops.copies.on_disk import UNREADABLE, Reader
from afterchat.schemas.copies import MANIFEST

_SQLITE_HEADER = b"SQLite format 3\0"


def _zipped_top(archive: zipfile.ZipFile) -> str | None:
    # People zip the folder itself as often as what is in it.
    found = (name for name in archive.namelist() if PurePosixPath(name).name == MANIFEST and name.count("/") <= 1)
    return next((name.removesuffix(MANIFEST) for name in found), None)


def _is_a_database(path: Path) -> bool:
    if not path.is_file():
        return False
    # Before it is opened, since closing it would drop SQLite's locks on it.
    live = config.home() / "afterchat.db"
    if live.exists() and path.samefile(live):
        raise Refused(f"{path} is the store's own database. Name a backup, or make one with `afterchat backup`.")
    with path.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER


def is_one(path: Path) -> bool:
    with suppress(*UNREADABLE, ValueError):
        if path.is_dir() or path.name == MANIFEST:
            return (path / MANIFEST if path.is_dir() else path).is_file()
        if _is_a_database(path):
            return database_reader.is_one(path)
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                return _zipped_top(archive) is not None
    return False


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    if not os.path.exists(path):  # noqa: PTH110  It never raises.
        raise Refused(f"There is nothing at {path}. Name what `afterchat backup` or `afterchat export` has written.")
    if not is_one(path):
        found = [*sorted(path.glob("*.zip")), *sorted(path.glob("daily-*.db"))] if path.is_dir() else []
        within = [one for one in found if is_one(one)]
        if len(within) > 1:
            raise Refused(f"{path} has {len(within)} backups. Name one, such as {within[-1]}.")
        if not within:
            raise Refused(
                f"{path} is no backup or export of Afterchat, or is cut short: it has no {MANIFEST}. Name another."
            )
        [path] = within
    with ExitStack() as stack:
        if path.is_dir() or path.name == MANIFEST:
            yield Reader(path, (path if path.is_dir() else path.parent).resolve(), "")
        elif _is_a_database(path):
            yield stack.enter_context(database_reader.reading(path))
        else:
            archive = stack.enter_context(zipfile.ZipFile(path))
            yield Reader(path, archive, _zipped_top(archive) or "")
