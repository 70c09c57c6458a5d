"""Telling which kind of copy a path holds, and opening it for reading."""

import hashlib
import os
import sqlite3
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from afterchat import config
from afterchat.content import encodings
from afterchat.errors import Refused
from afterchat.ops.copies.on_disk import UNREADABLE, Reader, Row
from afterchat.schemas.copies import MANIFEST, Manifest
from afterchat.store import backups, snapshots

_SQLITE_HEADER = b"SQLite format 3\0"
_UNREADABLE_ROWS = (sqlite3.DatabaseError, ValueError, TypeError, AttributeError)


class DatabaseReader(Reader):
    """Reads a SQLite database, such as a daily backup, like any other backup."""

    def __init__(self, path: Path, snapshot: snapshots.Snapshot) -> None:
        self.path, self.snapshot = path, snapshot
        self.paths = {}
        try:
            [head] = snapshot.rows("store_head")
            self.manifest = Manifest(
                kind="backup",
                afterchat="",
                store=head["uuid"],
                created_at=backups.made_at(path),
                migrations=snapshot.migrations(),
                events=head["number"],
                head=head["hash"],
            )
        except _UNREADABLE_ROWS as error:
            raise self.damaged(str(error)) from None

    def verify(self) -> None:
        # It has no checksums of its own. Its ledger is validated as it is restored, and bytes go by their hash.
        wanted = {one for row in self.rows("store_file", ("sha256", "text_sha256")) for one in row.values() if one}
        for sha256 in sorted(wanted):
            places = (backups.bytes_beside(self.path, sha256), config.home() / "files" / sha256[:2] / sha256)
            if found := next((one for one in places if has_digest(one, sha256)), None):
                self.paths[sha256] = str(found)
            else:
                self.manifest.missing.append(sha256)

    def pieces(self, name: str) -> Iterator[bytes]:
        with Path(name).open("rb") as file:
            yield from encodings.pieces(file)

    def has_table(self, table: str) -> bool:
        return self._named(table) in self.snapshot.tables

    def rows(self, table: str, columns: Sequence[str] = ()) -> Iterator[Row]:
        try:
            yield from self.snapshot.rows(self._named(table), columns)
        except _UNREADABLE_ROWS as error:
            raise self.damaged(f"its table {table} cannot be read ({error})") from None

    def _named(self, table: str) -> str:
        return table if table in self.snapshot.tables else f"store_{table}"


def has_digest(file: Path, sha256: str) -> bool:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as content:
                return hashlib.file_digest(content, "sha256").hexdigest() == sha256
    return False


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
    with suppress(*UNREADABLE, ValueError, sqlite3.DatabaseError):
        if path.is_dir() or path.name == MANIFEST:
            return (path / MANIFEST if path.is_dir() else path).is_file()
        if _is_a_database(path):
            with snapshots.opened(path) as snapshot:
                return "store_head" in snapshot.tables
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
                f"{path} is not an Afterchat backup or export, or is incomplete: it has no {MANIFEST}. Name another."
            )
        [path] = within
    with ExitStack() as stack:
        if path.is_dir() or path.name == MANIFEST:
            yield Reader(path, (path if path.is_dir() else path.parent).resolve(), "")
        elif _is_a_database(path):
            yield DatabaseReader(path, stack.enter_context(snapshots.opened(path)))
        else:
            archive = stack.enter_context(zipfile.ZipFile(path))
            yield Reader(path, archive, _zipped_top(archive) or "")
