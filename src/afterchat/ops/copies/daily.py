"""Taking the daily backup of a SQLite store. It runs in a process of its own, which `background/backups.py` starts.

Each backup is a SQLite database in backups/. They share one copy of each file's bytes, in backups/files/. After a day
with no changes, the new backup replaces the one before. One with an invalid ledger never replaces a valid one. The
backups of an earlier store, and any that a person put there, are never deleted.
"""

import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from uuid import UUID

from django.db import connection

from afterchat.domain.limits import in_words
from afterchat.errors import Unavailable
from afterchat.ops.copies.opening import has_digest
from afterchat.store import backups, blobs, engine, snapshots, tables, validated_head
from afterchat.store.models import Head
from afterchat.system import disk

# Left free, besides as much again as the database takes, which a purge or an upgrade needs.
SPARE_BYTES = 512 * 1024**2
_KEPT_WHEN_SHORT_OF_ROOM = 2
# The copy is flushed after each step. One flush of a whole database would hold up the writers' own.
_STEP_PAGES = 2048


def take() -> None:
    """Take the daily backup, inside `backups.locked`. What it raises is kept for `doctor` to show."""
    if damage := engine.damage():
        raise Unavailable(f"the database is damaged ({damage})")
    head = Head.objects.get()
    is_valid = not validated_head.whole(head).fault
    size = _database_bytes()
    with backups.scratch() as scratch:
        if is_valid:
            _make_room(head.uuid, size)
        _require_room(size, size)
        made = scratch / "made.db"
        _copy_database(made)
        with snapshots.opened(made) as snapshot:
            digests = snapshot.digests()
        final = backups.next_daily(head.uuid, has_valid_ledger=is_valid)
        without_bytes = None
        try:
            _copy_bytes(digests, final, scratch, size)
        except Unavailable as error:
            # The records are worth having even so.
            without_bytes = error
        made.replace(final)
        disk.flush(backups.folder())
    _rotate(head.uuid)
    drop_unused_bytes()
    backups.drop_old(backups.before_upgrades())
    backups.drop_old(backups.before_restores())
    if without_bytes:
        raise Unavailable(f"it lacks some files: {without_bytes}")


def _database_bytes() -> int:
    files = (Path(f"{connection.settings_dict['NAME']}{end}") for end in ("", "-wal"))
    return sum(one.stat().st_size for one in files if one.exists())


def _has_room(size: int, database_size: int) -> bool:
    return shutil.disk_usage(backups.folder()).free >= size + database_size + SPARE_BYTES


def _require_room(size: int, database_size: int) -> None:
    if not _has_room(size, database_size):
        raise Unavailable(f"it would leave less than {in_words(database_size + SPARE_BYTES)} free on the disk")


def _make_room(store: UUID, size: int) -> None:
    """Delete the oldest backups for the new one, but only if that makes the room."""
    spare = _superseded(store)
    spare = spare[: max(len(_valid(store)) - _KEPT_WHEN_SHORT_OF_ROOM, 0)]
    if _has_room(size - sum(one.stat().st_size for one in spare), size):
        for one in spare:
            if not _has_room(size, size):
                one.unlink()


def _copy_database(file: Path) -> None:
    file.touch(mode=0o600)
    with tables.snapshot(), closing(sqlite3.connect(file)) as copy:
        Head.objects.get()  # The first read fixes the moment. Each write would otherwise start the copy again.
        copy.execute("PRAGMA journal_mode=OFF")
        connection.connection.backup(copy, pages=_STEP_PAGES, progress=lambda *_: disk.flush(file))
    snapshots.make_self_contained(file)
    disk.flush(file)


def _copy_bytes(digests: Iterable[str], backup: Path, scratch: Path, database_size: int) -> None:
    # Real copies, since a hard link would share any damage with the live file.
    turn = (backups.dailies()[-1].number if backups.dailies() else 0) % backups.DAILY_KEPT
    for sha256 in digests:
        kept = backups.bytes_beside(backup, sha256)
        # Those that are there are read again in turn, each once a week.
        is_to_be_checked = int(sha256[:4], 16) % backups.DAILY_KEPT == turn
        if kept.exists() and (not is_to_be_checked or has_digest(kept, sha256)):
            continue
        # Bytes that the store has lost or changed are for `doctor` to report, and some were purged just now.
        with suppress(FileNotFoundError):
            with blobs.receiving(scratch) as receiver:
                for piece in blobs.pieces(sha256):
                    _require_room(len(piece), database_size)
                    receiver.write(piece)
                staged = receiver.staged()
            if staged.sha256 == sha256:
                _keep(staged.path, kept)


def _keep(file: Path, kept: Path) -> None:
    kept.parent.parent.mkdir(mode=0o700, exist_ok=True)
    kept.parent.mkdir(mode=0o700, exist_ok=True)
    disk.flush(file)
    file.replace(kept)
    for folder in kept.parents[:2]:
        disk.flush(folder)


def _valid(store: UUID) -> list[Path]:
    return [one.path for one in backups.dailies() if one.is_of(store) and one.has_valid_ledger]


def _last_work(backup: Path) -> tuple[int, str] | None:
    with suppress(sqlite3.DatabaseError), snapshots.opened(backup) as snapshot:
        return snapshot.last_work()
    return None


def _continues(later: Path, earlier: Path) -> bool:
    last = _last_work(earlier)
    with suppress(sqlite3.DatabaseError), snapshots.opened(later) as snapshot:
        return last is None or snapshot.has_event(*last)
    return False


def _superseded(store: UUID) -> list[Path]:
    """Find the backups whose whole history is in a later one. The last before an emptying or a restore is not."""
    valid = _valid(store)
    return [one for at, one in enumerate(valid) if any(_continues(later, one) for later in valid[at + 1 :])]


def _rotate(store: UUID) -> None:
    # A backup with an invalid ledger replaces only another such, and one store's never replace another's.
    invalid = [one.path for one in backups.dailies() if one.is_of(store) and not one.has_valid_ledger]
    for one in invalid[:-1]:
        one.unlink()
    valid = _valid(store)
    # A quiet week must not leave seven copies of one moment.
    if len(valid) > 1 and _last_work(valid[-2]) == _last_work(valid[-1]):
        valid.pop(-2).unlink()
    for one in set(valid[: -backups.DAILY_KEPT]) & set(_superseded(store)):
        one.unlink()
    # Each that is left has work that a restore took out of the store, and goes when the copy before that restore does.
    backups.drop_old(_valid(store)[: -backups.DAILY_KEPT])


def drop_unused_bytes() -> None:
    """Delete the bytes that no daily backup uses. Call it inside `backups.locked`."""
    used: set[str] = set()
    for one in backups.dailies():
        try:
            with snapshots.opened(one.path) as snapshot:
                used |= snapshot.digests()
        except sqlite3.OperationalError:
            raise  # It may be readable next time.
        except sqlite3.DatabaseError:
            continue
    for file in backups.folder().glob("files/??/*"):
        if file.name not in used:
            file.unlink()
