"""Making a purged version of one copy. It runs in a process whose data folder is a scratch folder."""

import shutil
from contextlib import suppress
from pathlib import Path

from django.db import connection, transaction
from django.db.migrations.exceptions import IrreversibleError

from afterchat import config
from afterchat.domain.caller import OWNER, Caller
from afterchat.errors import Unavailable
from afterchat.ops.copies import exporting, on_disk, opening, restoring
from afterchat.ops.indexing import repair
from afterchat.ops.records import erasing
from afterchat.store import engine, latest_rights, snapshots, tables
from afterchat.store.models import File, Record
from afterchat.system import disk

_OWNER = Caller(OWNER, "afterchat", consent="terminal")
_SPARE_BYTES = 64 * 1024**2


def without(copy: Path, refs: list[str]) -> Path:
    database = Path(connection.settings_dict["NAME"])
    for end in ("", "-journal", "-wal", "-shm"):
        Path(f"{database}{end}").unlink(missing_ok=True)
    if shutil.disk_usage(config.home()).free < 2 * copy.stat().st_size + _SPARE_BYTES:
        raise Unavailable("the disk has too little room.")
    database.touch(mode=0o600)
    try:
        with opening.reading(copy) as reader, latest_rights.paused():
            tables.require_known(reader.manifest.migrations)
            made = _zip_without(reader, refs) if copy.suffix == ".zip" else _database_without(reader, database, refs)
    finally:
        connection.close()
    disk.flush(made)
    return made


def _database_without(copy: on_disk.Reader, database: Path, refs: list[str]) -> Path:
    if Path(f"{copy.path}-wal").exists():
        raise Unavailable("it is a damaged database, or one that is in use.")
    shutil.copyfile(copy.path, database)
    snapshots.make_self_contained(database)
    with tables.altering():
        tables.migrate()
        erasing.erase(_OWNER, *refs)
        # The copy from before an upgrade is there for the earlier version to open.
        with suppress(IrreversibleError), transaction.atomic():
            tables.migrate({"store": copy.manifest.migrations["store"]})
    if not engine.scrub_sqlite():
        raise Unavailable("the disk has too little room.")
    return database


def _zip_without(copy: on_disk.Reader, refs: list[str]) -> Path:
    copy.verify()
    with tables.altering():
        restoring.load_rows(copy)
        repair.rebuild_words()
        erasing.erase(_OWNER, *refs)
    made = config.home() / "made.zip"
    made.unlink(missing_ok=True)
    with on_disk.writing(made, as_zip=True) as out:
        manifest = exporting.rows_and_pages(out, "backup", Record.objects.all(), None)
        manifest.created_at = copy.manifest.created_at
        for sha256 in sorted(File.objects.digests()):
            if sha256 in copy.paths:
                out.put(f"data/bytes/{sha256}", copy.pieces(copy.paths[sha256]))
            else:
                manifest.missing.append(sha256)
        out.finish(manifest)
    return made
