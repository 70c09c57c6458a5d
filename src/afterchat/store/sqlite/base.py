"""Django's SQLite backend, with every write and every checkpoint inside one fair lock.

SQLite's own lock is not enough, for two reasons. It ends before the checkpoint that follows a commit, and up to 3.51.2
a checkpoint that starts while another connection commits can lose that commit (sqlite.org/wal.html, "The WAL-Reset
Bug"). And it has no queue, so whoever commits again and again starves the rest.

The checkpoint at a close needs no turn: SQLite makes it only under an exclusive lock, with no other connection open.
"""

import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from django.db.backends.sqlite3 import base

from afterchat.system.turns import Turn

# Whatever is not listed here counts as a write. To set journal_mode=WAL where there is a log does nothing.
_ONLY_READS = re.compile(
    r"""\s*(
        SELECT | EXPLAIN | BEGIN\ DEFERRED
        | WITH \b (?! .* \b (INSERT | UPDATE | DELETE | REPLACE) \b )
        | PRAGMA\ schema_version $
        | PRAGMA\ (busy_timeout | foreign_key\w+ | (integrity|quick)_check | (table|index)_\w+ | journal_mode=WAL)
    )\b""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


class Connection(sqlite3.Connection):
    """A connection that holds the turn from its first write until it is outside any transaction again."""

    def __init__(self, database: str, **options: Any) -> None:
        # Through a link too, there is one queue for one database.
        self.turn = Turn(Path(database).resolve())
        super().__init__(database, **options)

    @contextmanager
    def in_turn(self) -> Iterator[None]:
        try:
            if self.turn.is_held or self.turn.take_if_free():
                yield
            else:
                with self._after_waiting():
                    yield
        finally:
            self.end_turn_if_done()

    @contextmanager
    def _after_waiting(self) -> Iterator[None]:
        [(patience_ms,)] = self.execute("PRAGMA busy_timeout").fetchall()
        deadline = time.monotonic() + patience_ms / 1000
        if not self.turn.wait(patience_ms / 1000):
            busy = sqlite3.OperationalError("database is locked")
            busy.sqlite_errorcode, busy.sqlite_errorname = sqlite3.SQLITE_BUSY, "SQLITE_BUSY"
            raise busy
        # Another program may have SQLite's own lock, and the two waits together must not be longer than one.
        left_ms = max(int((deadline - time.monotonic()) * 1000), 0)
        self.execute(f"PRAGMA busy_timeout = {left_ms}").fetchall()
        try:
            yield
        finally:
            self.execute(f"PRAGMA busy_timeout = {patience_ms}").fetchall()

    def end_turn_if_done(self) -> None:
        if not self.in_transaction:
            self.turn.end()

    def commit(self) -> None:
        try:
            super().commit()
        finally:
            self.end_turn_if_done()

    def rollback(self) -> None:
        try:
            super().rollback()
        finally:
            self.end_turn_if_done()

    def close(self) -> None:
        try:
            super().close()
        finally:
            self.turn.end()

    def __del__(self) -> None:
        # A thread may end in the middle of a transaction.
        if self.turn.is_held:
            self.close()


class Cursor(base.SQLiteCursorWrapper):
    connection: Connection
    _returned: Iterator[Any] | None = None

    def execute(self, query: str, params: Any = None) -> Any:
        return self._run(super().execute, query, params)

    def executemany(self, query: str, param_list: Any) -> Any:
        return self._run(super().executemany, query, param_list)

    def convert_query(self, query: str, *, param_names: Any = None) -> str:
        # Django's pattern is slow for the hundreds of placeholders of a bulk insert, and only %% needs it.
        if param_names is None and "%%" not in query:
            return query.replace("%s", "?")
        return super().convert_query(query, param_names=param_names)

    def _run(self, run: Callable[[str, Any], Any], query: str, params: Any) -> Any:
        self._returned = None
        if _ONLY_READS.match(query):
            return run(query, params)
        with self.connection.in_turn():
            run(query, params)
            # Outside a transaction, a write that returns rows commits only when the last of them is read.
            if not self.connection.in_transaction:
                self._returned = iter(super().fetchall())
        return self

    def fetchone(self) -> Any:
        return super().fetchone() if self._returned is None else next(self._returned, None)

    def fetchmany(self, size: int | None = 1) -> list[Any]:
        return super().fetchmany(size) if self._returned is None else list(islice(self._returned, size))

    def fetchall(self) -> list[Any]:
        return super().fetchall() if self._returned is None else list(self._returned)


class DatabaseWrapper(base.DatabaseWrapper):
    def get_connection_params(self) -> dict[str, Any]:
        return {**super().get_connection_params(), "factory": Connection}

    def create_cursor(self, name: str | None = None) -> Cursor:
        cursor: Cursor = self.connection.cursor(factory=Cursor)
        return cursor
