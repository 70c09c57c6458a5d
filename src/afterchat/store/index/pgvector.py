"""A copy of a space's vectors in a table with an HNSW index, where PostgreSQL has pgvector.

It follows the stored vectors by their ids, which are in the order of their commits, and takes no lock on the ledger.
"""

import struct
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from django.db import DatabaseError, OperationalError, connection, transaction
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from afterchat.store import engine
from afterchat.store.engine import sql
from afterchat.store.index.memory import memory
from afterchat.store.models import Record, Space

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Vector as Array

Hit = tuple[int, int, float]
_PREFIX = "store_nearest_"
_MOST_DIMENSIONS = 4000
_ASKED_EVERY_S = 60
# A row takes milliseconds to enter the index, and a writer that deletes one of a batch waits for it.
_BATCH, _BATCH_WITHOUT_INDEX = 100, 10_000
_BUILT_WITH = "m = 16, ef_construction = 64"
_SEARCHED_WITH = {
    "hnsw.iterative_scan": "relaxed_order",
    "hnsw.max_scan_tuples": "100000",
    "hnsw.scan_mem_multiplier": "16",
    "enable_sort": "off",
}
_SAMPLED = 5000
_VERSION = "SELECT string_to_array({}, '.')::int[] >= '{{0,8}}' FROM pg_available_extensions WHERE name = 'vector'"
_COPY_START, _COPY_END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"


def _table(space: Space) -> str:
    return f"{_PREFIX}{space.pk}"


def is_on() -> bool:
    return sql(_VERSION.format("installed_version")) == [(True,)]


def is_there() -> bool:
    """Whether pgvector can be used. This switches it on, if the server has it and our role may."""
    if engine.is_sqlite():
        return False
    kept = memory()
    if not kept.pgvector or time.monotonic() - kept.pgvector[1] > _ASKED_EVERY_S:
        if sql(_VERSION.format("default_version") + " AND installed_version IS NULL") == [(True,)]:
            with suppress(DatabaseError), transaction.atomic():
                sql("CREATE EXTENSION IF NOT EXISTS vector")
        kept.pgvector = is_on(), time.monotonic()
    return kept.pgvector[0]


def copied_to(space: Space) -> int | None:
    """The id of the last vector that the index has. None while there is no index."""
    valid = "SELECT 1 FROM pg_index WHERE indexrelid = to_regclass(%s) AND indisvalid"
    return _last(space) if not engine.is_sqlite() and sql(valid, f"{_table(space)}_hnsw") else None


def _last(space: Space) -> int:
    return int(sql(f"SELECT coalesce(max(id), 0) FROM {_table(space)}")[0][0])


def is_behind(space: Space) -> bool:
    if not is_there() or space.dimensions > _MOST_DIMENSIONS:
        return False
    later = "SELECT 1 FROM store_vector WHERE id > %s AND space_id = %s ORDER BY id LIMIT 1"
    last = copied_to(space)
    return last is None or bool(sql(later, last, space.pk))


def catch_up(space: Space) -> bool:
    """Take one step of copying or indexing. False if the index is complete, or another process is at it."""
    if not is_behind(space):
        return False
    with engine.lock_if_free("pgvector") as ours:
        if not ours:
            return False
        if copied_to(space) is not None:
            return bool(_copy(space, _BATCH))
        sql(
            f"CREATE TABLE IF NOT EXISTS {_table(space)} ("
            "id bigint PRIMARY KEY REFERENCES store_vector ON DELETE CASCADE, "
            f"chunk bigint NOT NULL, record bigint NOT NULL, embedding halfvec({space.dimensions}) NOT NULL)"
        )
        copied = _copy(space, _BATCH_WITHOUT_INDEX)
        if copied is not None and copied < _BATCH_WITHOUT_INDEX:
            _build(_table(space))
        return copied is not None


def _copy(space: Space, most: int) -> int | None:
    """Copy some vectors, and count them. None if a writer is deleting one, since waiting could be a deadlock."""
    from afterchat.search.meaning.matrix import unpack

    try:
        with transaction.atomic(), connection.cursor() as cursor:
            rows = sql(
                "SELECT id, chunk_id, (SELECT record_id FROM store_chunk WHERE id = chunk_id), packed "
                "FROM store_vector WHERE id > %s AND space_id = %s ORDER BY id LIMIT %s FOR KEY SHARE NOWAIT",
                *(_last(space), space.pk, most),
            )
            halves = unpack([bytes(row[3]) for row in rows], space.dimensions).clip(-1000, 1000).astype(">f2")
            # In COPY's binary form, since writing the numbers out would take longer than indexing them.
            head, size = struct.Struct(">hiqiqiqihh"), (4 + 2 * space.dimensions, space.dimensions, 0)
            data = [
                head.pack(4, 8, r[0], 8, r[1], 8, r[2], *size) + one.tobytes()
                for r, one in zip(rows, halves, strict=True)
            ]
            with (
                connection.wrap_database_errors,
                cursor.copy(f"COPY {_table(space)} FROM STDIN (FORMAT binary)") as copy,
            ):
                copy.write(b"".join([_COPY_START, *data, _COPY_END]))
    except OperationalError as error:
        if not engine.is_busy(error):
            raise
        return None
    return len(rows)


def _build(table: str) -> None:
    sql("SET statement_timeout = 0")
    try:
        indexes = {"record": "(record)", "hnsw": f"USING hnsw (embedding halfvec_ip_ops) WITH ({_BUILT_WITH})"}
        for name, how in indexes.items():
            sql(f"DROP INDEX IF EXISTS {table}_{name}")  # One whose making was cut short.
            sql(f"CREATE INDEX CONCURRENTLY {table}_{name} ON {table} {how}")
        sql(f"ANALYZE {table}")
    finally:
        engine.prepare_connection(connection)


def drop_all_but(space: Space | None) -> None:
    for table in connection.introspection.table_names():
        if table.startswith(_PREFIX) and not (space and table == _table(space)):
            sql(f"DROP TABLE IF EXISTS {table}")


def mean(space: Space, size: int) -> list[float]:
    """The mean of the vectors, or of a sample where there are many."""
    share = min(100 * _SAMPLED / max(size, 1), 100)
    query = f"SELECT avg(embedding::vector)::real[] FROM {_table(space)} TABLESAMPLE SYSTEM (%s) REPEATABLE (0)"
    return sql(query, share)[0][0] or [0] * space.dimensions


def _literal(vector: "Array") -> str:
    return f"[{','.join(f'{one:.6g}' for one in vector.clip(-1000, 1000).tolist())}]"


def by_index(space: Space, vector: "Array", within: QuerySet[Record], most: int, depth: int) -> list[Hit]:
    """The best hits (chunk, record and score) by the index, from at least the `depth` nearest of all.

    They are fewer than `most` if the index gave up before so many had passed.
    """
    allowed, filters = within.filter(pk=RawSQL("near.record", ())).values("pk").query.sql_with_params()
    # OFFSET keeps the filter a test of each row that the index proposes, and not a join.
    passes = f"WHERE EXISTS ({allowed} OFFSET 0)"
    scored = f"SELECT chunk, record, embedding <#> %s::halfvec AS cost FROM {_table(space)} AS near"
    settings = _SEARCHED_WITH | {"hnsw.ef_search": str(min(max(depth, 100), 1000))}
    with transaction.atomic():
        each = "SELECT set_config(key, value, true) FROM unnest(%s::text[], %s::text[]) AS one(key, value)"
        sql(each, [*settings], [*settings.values()])
        rows = sql(
            f"SELECT * FROM ({scored} ORDER BY cost LIMIT %s) AS near {passes}", _literal(vector), depth, *filters
        )
        if len(rows) < most:
            rows = sql(f"{scored} {passes} ORDER BY cost LIMIT %s", _literal(vector), *filters, most)
    return [(chunk, record, -cost) for chunk, record, cost in sorted(rows, key=lambda row: row[2])[:most]]


def exactly(space: Space, vector: "Array", within: QuerySet[Record], most: int, *, one_each: bool = False) -> list[Hit]:
    """The best hits by a full scan. With `one_each`, only each record's best."""
    allowed, filters = within.values("pk").query.sql_with_params()
    scored = f"chunk, record, -(embedding <#> %s::halfvec) AS score FROM {_table(space)} WHERE record IN ({allowed})"
    hits = f"SELECT DISTINCT ON (record) {scored} ORDER BY record, score DESC" if one_each else f"SELECT {scored}"
    return sql(f"SELECT * FROM ({hits}) AS hit ORDER BY score DESC, chunk LIMIT %s", _literal(vector), *filters, most)
