"""Finding chunks by their terms with a GIN index. PostgreSQL's own parsers and ranks are not used."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.db import connection

from afterchat.search.bm25 import K1, B, Scorer
from afterchat.store import engine

_ESTIMATED_FROM = 3000


def add(chunks: Iterable[tuple[int, str]]) -> None:
    """Do nothing: the indexed column is generated from the terms."""


def remove(chunks: Iterable[tuple[int, str]]) -> None:
    """See `add`."""


def rebuild() -> None:
    make_again("store_chunk")


def confirm() -> bool:
    """Make the indexes of words anew while writers go on, since they cannot be checked. False if one is gone."""
    with engine.lock_if_free("words") as ours, connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass('store_chunk_words') IS NULL OR to_regclass('store_block_words') IS NULL")
        if cursor.fetchone()[0]:
            return False
        if not ours:
            return True  # Another process is at it.
        cursor.execute("SET statement_timeout = 0")
        cursor.execute("SET lock_timeout = 0")  # It waits for a backup to end, and nobody waits behind it.
        try:
            for index in ("store_chunk_words", "store_block_words"):
                # What an attempt that was cut short has left.
                cursor.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {index}_ccnew")
                cursor.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {index}_ccold")
                cursor.execute(f"REINDEX INDEX CONCURRENTLY {index}")
        finally:
            engine.prepare_connection(connection)
    return True


def make_again(table: str) -> None:
    engine.take_any_time()
    engine.sql("SET CONSTRAINTS ALL IMMEDIATE")  # An index cannot be made while checks are pending.
    engine.sql(f"DROP INDEX IF EXISTS {table}_words")
    engine.sql(f"CREATE INDEX {table}_words ON {table} USING gin (words) WITH (fastupdate = off)")


def size() -> int:
    return int(engine.sql("SELECT count(*) FROM store_chunk WHERE to_regclass('store_chunk_words') IS NOT NULL")[0][0])


def frequencies(terms: Collection[str]) -> dict[str, int]:
    """Count each term's chunks. That visits them all, so for the commonest terms the planner's sample is used."""
    with connection.cursor() as cursor:
        cursor.execute(
            """
            SELECT term, coalesce(common.holders, (SELECT count(*) FROM store_chunk WHERE words @@ quoted::tsquery))
            FROM unnest(%(terms)s::text[], %(quoted)s::text[]) AS wanted(term, quoted) LEFT JOIN (
                SELECT term, (share * chunks)::bigint AS holders
                FROM pg_stats, store_indexstate,
                unnest(most_common_elems::text::text[], most_common_elem_freqs) AS sampled(term, share)
                WHERE chunks >= %(many)s AND share * chunks >= %(many)s
                AND (schemaname, tablename, attname) = (current_schema(), 'store_chunk', 'words')
            ) AS common USING (term)
            """,
            {"terms": list(terms), "quoted": [_quote(term) for term in terms], "many": _ESTIMATED_FROM},
        )
        return dict(cursor.fetchall())


def with_any(scorer: Scorer, essential: Collection[str]) -> tuple[str, list[Any]]:
    """BM25 as if each word stood once, which is close enough to choose the passages to score."""
    weights = scorer.weights
    sql = f"""
        SELECT chunk.id, -sum(wanted.weight) / (1 + {K1} * (1 - {B} + {B} * min(chunk.length) / %s::float8)) AS cost
        FROM unnest(%s::text[], %s::float8[]) AS wanted(terms, weight),
        LATERAL (SELECT id, length FROM store_chunk WHERE words @@ wanted.terms::tsquery OFFSET 0) AS chunk
        GROUP BY chunk.id
    """
    return sql, [scorer.average_length, list(map(any_of, weights)), list(weights.values())]


def with_phrases(phrases: Sequence[Sequence[str]]) -> tuple[str, list[Any]]:
    in_order = " AND ".join(["strpos(' ' || terms || ' ', %s) > 0"] * len(phrases))
    return (
        f"SELECT id, length AS cost FROM store_chunk WHERE words @@ %s::tsquery AND {in_order}",
        [" & ".join(_quote(word) for words in phrases for word in words), *(f" {' '.join(p)} " for p in phrases)],
    )


def with_prefix(start: str) -> tuple[str, list[Any]]:
    return "SELECT id, 0 AS cost FROM store_chunk WHERE words @@ %s::tsquery", [f"{_quote(start)}:*"]


def any_of(terms: Iterable[str]) -> str:
    return " | ".join(map(_quote, terms))


def _quote(term: str) -> str:
    return "'" + term.replace("\\", "\\\\").replace("'", "''") + "'"


BEST_PER_RECORD = """
    SELECT id, cost FROM (
        SELECT DISTINCT ON (chunk.record_id) hit.id, hit.cost FROM ({hits}) AS hit
        JOIN store_chunk AS chunk ON chunk.id = hit.id
        WHERE chunk.record_id IN ({records}) ORDER BY chunk.record_id, hit.cost, hit.id
    ) AS best ORDER BY cost, id DESC LIMIT %s
"""
