"""A daily backup, or the copy from before an upgrade, read like any other backup. Each is a SQLite database."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from afterchat import config
from afterchat.ops.copies.on_disk import Reader, Row
from afterchat.schemas.copies import Manifest
from afterchat.store import backups, snapshots

_UNREADABLE = (sqlite3.DatabaseError, ValueError, TypeError, AttributeError)
_PIECE_BYTES = 1024**2


class DatabaseReader(Reader):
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
        except _UNREADABLE as error:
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
            yield from iter(lambda: file.read(_PIECE_BYTES), b"")

    def has_table(self, table: str) -> bool:
        return self._named(table) in self.snapshot.tables

    def rows(self, table: str, columns: Sequence[str] = ()) -> Iterator[Row]:
        try:
            yield from self.snapshot.rows(self._named(table), columns)
        except _UNREADABLE as error:
            raise self.damaged(f"its table {table} cannot be read ({error})") from None

    def _named(self, table: str) -> str:
        return table if table in self.snapshot.tables else f"store_{table}"


def has_digest(file: Path, sha256: str) -> bool:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as content:
                return hashlib.file_digest(content, "sha256").hexdigest() == sha256
    return False


def is_one(path: Path) -> bool:
    with suppress(sqlite3.DatabaseError), snapshots.opened(path) as snapshot:
        return "store_head" in snapshot.tables
    return False


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    with snapshots.opened(path) as snapshot:
        yield DatabaseReader(path, snapshot)
