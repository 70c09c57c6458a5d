"""Reading a copy of a SQLite store, of any version, without changing it. Never use it on the live database."""

import base64
import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from uuid import UUID

# By the type that Django declares: from what SQLite stores to what a backup's JSON has.
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "bool": bool,
    "datetime": lambda text: f"{text.replace(' ', 'T')}+00:00",
    "char(32)": lambda text: str(UUID(text)),
    "blob": lambda data: base64.b64encode(data).decode(),
}


class Snapshot:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        self.tables = dict(database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"))

    def rows(self, table: str, columns: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
        if table not in self.tables:
            return
        conversions: dict[str, Callable[[Any], Any] | None] = {}
        for column, declared in self.database.execute("SELECT name, type FROM pragma_table_info(?)", [table]):
            if not columns or column in columns:
                is_json = f'JSON_VALID("{column}")' in self.tables[table]
                conversions[column] = json.loads if is_json else _CONVERSIONS.get(declared.lower())
        names = ", ".join(map(_quoted, conversions))
        for values in self.database.execute(f"SELECT {names} FROM {_quoted(table)} ORDER BY rowid"):
            yield {
                column: convert(value) if convert and value is not None else value
                for (column, convert), value in zip(conversions.items(), values, strict=True)
            }

    def migrations(self) -> dict[str, str]:
        return dict(self.database.execute("SELECT app, max(name) FROM django_migrations GROUP BY app"))

    def digests(self) -> set[str]:
        """The digests of the bytes that its files need."""
        return {one for row in self.rows("store_file", ("sha256", "text_sha256")) for one in row.values() if one}

    def last_work(self) -> tuple[int, str]:
        """The number and hash of its last event, leaving out the purges, which each copy records for itself."""
        query = "SELECT number, hash FROM store_event WHERE +kind != 'purged' ORDER BY number DESC LIMIT 1"
        return self.database.execute(query).fetchone() or (0, "")

    def has_event(self, number: int, hash_: str) -> bool:
        query = "SELECT 1 FROM store_event WHERE number = ? AND hash = ?"
        return bool(self.database.execute(query, [number, hash_]).fetchone())


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def opened(file: Path) -> Iterator[Snapshot]:
    # Where there is no log to read, `immutable` keeps SQLite from making one.
    how = "mode=ro" if Path(f"{file}-wal").exists() else "immutable=1&mode=ro"
    with closing(sqlite3.connect(f"{file.absolute().as_uri()}?{how}", uri=True)) as database:
        yield Snapshot(database)


def make_self_contained(file: Path) -> None:
    """Turn off the write-ahead log, so that all of the database is in the one file at each commit."""
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode=DELETE")
