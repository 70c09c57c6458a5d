"""The few statements about a database as a whole, for which the ORM has no words."""

import sqlite3
from contextlib import closing
from pathlib import Path

from django.db import connection as default
from django.db.backends.base.base import BaseDatabaseWrapper

from afterchat.schemas.limits import LOCK_WAIT_S

_MIGRATION_LOCK = int.from_bytes(b"afterch")


def is_sqlite() -> bool:
    return default.vendor == "sqlite"


def prepare_connection(connection: BaseDatabaseWrapper, **_: object) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            # With synchronous_commit off a commit is acknowledged before it is durable. Stricter values are kept.
            cursor.execute(
                "SELECT set_config('lock_timeout', %s, false), set_config('jit', 'off', false), "
                "CASE current_setting('synchronous_commit') "
                "WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END",
                [f"{LOCK_WAIT_S}s"],
            )


def use_write_ahead_log() -> None:
    """Let readers go on while someone writes. The file remembers it, so this is mostly a read."""
    with default.cursor() as cursor:
        cursor.execute("PRAGMA journal_mode=WAL")


def lock_for_migration() -> None:
    """Hold off other migrators until this transaction ends. On SQLite, beginning it has done that already."""
    if not is_sqlite():
        with default.cursor() as cursor:
            cursor.execute("SET LOCAL lock_timeout = 0")
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])


def copy_sqlite(destination: Path) -> None:
    """Copy what is committed. It reads through a connection of its own, so the caller may hold the write lock."""
    partial = destination.with_name("partial.db")
    partial.unlink(missing_ok=True)
    partial.touch(mode=0o600)
    with closing(sqlite3.connect(default.settings_dict["NAME"])) as source, closing(sqlite3.connect(partial)) as copy:
        source.backup(copy)
    partial.replace(destination)


def scrub_sqlite() -> bool:
    """Rewrite the file without its free pages, and empty the log. False if a reader kept the log in use."""
    with default.cursor() as cursor:
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return not cursor.fetchone()[0]
