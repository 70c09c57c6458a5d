"""The few statements for which the ORM has no words."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from django.db import DatabaseError, OperationalError
from django.db import connection as default
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.expressions import RawSQL

from afterchat.domain.limits import LOCK_WAIT_S
from afterchat.store import db_errors

_A_MOMENT_S = 0.3
_POOL_WAIT_S = 5
_MIGRATION_LOCK = int.from_bytes(b"afterch")
_WRITERS_LOCK = int.from_bytes(b"writers")


def is_sqlite() -> bool:
    return default.vendor == "sqlite"


def sql(statement: str, *params: Any) -> list[Any]:
    """Run one statement, and return its rows."""
    with default.cursor() as cursor:
        cursor.execute(statement, params or None)
        return cursor.fetchall() if cursor.description else []


def prepare_connection(connection: BaseDatabaseWrapper, **_: object) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            # With synchronous_commit off a commit is acknowledged before it is durable. Stricter values are kept.
            cursor.execute(
                "SELECT set_config('lock_timeout', %s, false), set_config('statement_timeout', %s, false), "
                "set_config('jit', 'off', false), "
                "CASE current_setting('synchronous_commit') "
                "WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END",
                [f"{LOCK_WAIT_S}s", f"{LOCK_WAIT_S + 10}s"],
            )


def use_pool(size: int) -> None:
    """Start pooling, once the store is open. A pool hides why it cannot connect, which a first start must know."""
    if not is_sqlite():
        default.close()
        # It gives up soon, and the next caller starts it again. Its own waits would grow long past a restart.
        pool = {"min_size": 2, "max_size": size, "timeout": _POOL_WAIT_S, "reconnect_timeout": 1}
        default.settings_dict["OPTIONS"]["pool"] = pool


def pool_stats() -> dict[str, int]:
    return dict(pool.get_stats()) if (pool := getattr(default, "pool", None)) else {}


def give_back() -> None:
    """Return the connection to the pool, for a thread that is done or will wait. It must hold no `lock_if_free`."""
    if "pool" in default.settings_dict["OPTIONS"] and not default.in_atomic_block:
        default.close()


def disconnect() -> None:
    """Close the connection after a fault. If the database has restarted, all in the pool are dead too."""
    is_broken = getattr(default.connection, "broken", False)
    default.close()
    if is_broken and (pool := getattr(default, "pool", None)):
        pool.drain()


def use_write_ahead_log() -> None:
    """Let readers go on while someone writes. The file remembers it, so this is mostly a read."""
    sql("PRAGMA journal_mode=WAL")


def lock_for_migration() -> None:
    """Hold off other migrators until this transaction ends. On SQLite, beginning it has done that already."""
    take_any_time()
    if not is_sqlite():
        sql("SET LOCAL lock_timeout = 0")
        sql("SELECT pg_advisory_xact_lock(%s)", _MIGRATION_LOCK)
    queue_to_write()


def queue_to_write() -> None:
    """Wait for the writers that came earlier, and hold off later ones until this transaction ends.

    On SQLite, beginning it has done that. Those who wait for a row's lock race for it each time that the row changes.
    """
    if not is_sqlite():
        sql("SELECT pg_advisory_xact_lock(%s)", _WRITERS_LOCK)


def take_any_time() -> None:
    """Lift the time limit for the rest of this transaction, whose work is as large as the store."""
    if not is_sqlite():
        sql("SET LOCAL statement_timeout = 0")


def is_busy(error: Exception) -> bool:
    return db_errors.of(error) == "busy"


@contextmanager
def unless_busy(patience_s: float = _A_MOMENT_S) -> Iterator[None]:
    """Skip the rest of the block if the store is busy, full or read-only. It is for upkeep during a read."""
    _wait_for_locks(patience_s)
    try:
        yield
    except (DatabaseError, OSError) as error:
        if db_errors.of(error) not in ("busy", "full", "read-only"):
            raise
    finally:
        _wait_for_locks(LOCK_WAIT_S)


def _wait_for_locks(seconds: float) -> None:
    sql(f"{'PRAGMA busy_timeout' if is_sqlite() else 'SET lock_timeout'} = {int(seconds * 1000)}")


@contextmanager
def lock_if_free(name: str) -> Iterator[bool]:
    """A lock among all who use the store, which is not waited for and goes with its holder's process."""
    if is_sqlite():
        from filelock import FileLock, Timeout

        lock = FileLock(Path(default.settings_dict["NAME"]).with_name(f"{name}.lock"), mode=0o600, blocking=False)
        with ExitStack() as held:
            with suppress(Timeout):
                held.enter_context(lock)
            yield lock.is_locked
        return
    with default.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(hashtext(%s))", [name])
        taken = cursor.fetchone()[0]
        try:
            yield taken
        finally:
            if taken:
                cursor.execute("SELECT pg_advisory_unlock(hashtext(%s))", [name])


def ids(values: Iterable[int]) -> RawSQL:
    """Any number of ids, for an `__in`. A plain list is held to SQLite's limit on variables."""
    if is_sqlite():
        return RawSQL("SELECT value FROM json_each(%s)", [json.dumps(list(values))])
    return RawSQL("SELECT unnest(%s::bigint[])", [list(values)])


def links_from(records: Collection[int], relation: str, *, backwards: bool = False) -> list[tuple[int, int]]:
    """Every link of one relation that can be reached from some records, in one query however long the chain."""
    if not records:
        return []
    near, far = ("target_id", "source_id") if backwards else ("source_id", "target_id")
    starts = ids(records)
    query = (
        "WITH RECURSIVE reached(near, far) AS ("
        f" SELECT {near}, {far} FROM store_link WHERE {near} IN ({starts.sql}) AND relation = %s UNION"
        f" SELECT {near}, {far} FROM reached JOIN store_link ON {near} = far AND relation = %s"
        ") SELECT near, far FROM reached"
    )
    return sql(query, *starts.params, relation, relation)


def copy_sqlite(destination: Path) -> None:
    """Copy what is committed. It reads through a connection of its own, so the caller may hold the write lock."""
    partial = destination.with_name("partial.db")
    partial.unlink(missing_ok=True)
    partial.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(default.settings_dict["NAME"])) as ours, closing(sqlite3.connect(partial)) as copy:
            ours.backup(copy)
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)


def make_sqlite(file: Path) -> None:
    """Create the database. It appears with its header, so an empty file is always one that has lost its content."""
    from filelock import FileLock

    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(file.with_name("making.lock"), mode=0o600):
        if not file.exists():
            # The log of a database that was deleted would be played into this one.
            new = file.with_name("new.db")
            for stale in (new, Path(f"{file}-wal"), Path(f"{file}-shm")):
                stale.unlink(missing_ok=True)
            new.touch(mode=0o600)
            with closing(sqlite3.connect(new)) as empty:
                empty.execute("PRAGMA journal_mode=WAL")
            new.replace(file)


def guards_the_ledger() -> bool:
    if is_sqlite():
        return len(sql("SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'ledger_no_*'")) == 3
    return len(sql("SELECT 1 FROM pg_trigger WHERE tgname = 'ledger_no_change' AND tgenabled != 'D'")) == 1


def state_of_the_guards() -> str:
    """Give a mark that changes when the ledger's guards are lifted, even if they are put back. Empty without them."""
    if not guards_the_ledger():
        return ""
    if is_sqlite():
        return str(sql("PRAGMA schema_version")[0][0])
    return str(sql("SELECT oid || ':' || xmin FROM pg_trigger WHERE tgname = 'ledger_no_change'")[0][0])


def damage() -> str | None:
    """The first fault in SQLite's pages and indexes, but for those of words, which are mended when they are met."""
    if not is_sqlite():
        return None
    with default.cursor() as cursor:
        try:
            cursor.execute("PRAGMA integrity_check")
            lines = [line for (line,) in cursor.fetchall()]
        except DatabaseError as error:
            if db_errors.of(error) != "damaged" and "vtable" not in str(error):
                raise
            lines = [str(error)]
    faults = (line for line in lines if line != "ok" and not any(sign in line.lower() for sign in ("fts5", "vtable")))
    return next((line.removeprefix("*** in database main ***\n").partition("\n")[0] for line in faults), None)


def is_sound_but_for_words() -> bool:
    return all(line == "ok" or "fts5" in line.lower() for (line,) in sql("PRAGMA quick_check"))


def close_for_a_while() -> None:
    """Close the connection, with all in SQLite's own file, and its log left beside it, empty.

    A sandbox that may only read cannot open the store without that log. The last connection deletes it, unless that one
    only reads.
    """
    with ExitStack() as stack:
        if is_sqlite() and default.connection:
            with suppress(DatabaseError, sqlite3.Error):
                address = f"{Path(default.settings_dict['NAME']).as_uri()}?mode=ro"
                stack.enter_context(closing(sqlite3.connect(address, uri=True))).execute(
                    "PRAGMA schema_version"
                ).fetchall()
                _empty_the_log()
        default.close()


def forget_deleted() -> None:
    """Empty SQLite's log, which has the pages as they were. If others are reading it, a later call does."""
    if is_sqlite():
        _empty_the_log()


def scrub_sqlite() -> bool:
    """Rewrite the file without its free pages, and empty the log. False if it was busy, or the disk full."""
    try:
        sql("VACUUM")
        # Writers wait for as long as one attempt waits for readers, and a backup reads for long.
        deadline = time.monotonic() + LOCK_WAIT_S
        while not _empty_the_log():
            if time.monotonic() > deadline:
                return False
            time.sleep(_A_MOMENT_S)
    except OperationalError:
        return False
    return True


def _empty_the_log() -> bool:
    with unless_busy():
        return not sql("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
    return False
