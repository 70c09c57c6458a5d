"""Finding chunks by their terms with FTS5."""

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing

from django.db import connection

from afterchat.search.bm25 import Scorer
from afterchat.store.engine import sql
from afterchat.store.index import candidates
from afterchat.store.index.candidates import Hits, Wanted


def add(chunks: Iterable[tuple[int, str]], table: str = "store_words") -> None:
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {table}(rowid, terms) VALUES (%s, %s)", list(chunks))


def remove(chunks: Iterable[tuple[int, str]], table: str = "store_words") -> None:
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {table}({table}, rowid, terms) VALUES ('delete', %s, %s)", list(chunks))


def rebuild() -> None:
    """Start again from the chunks."""
    make_again("store_words", "store_chunk", "detail=full", "store_vocabulary")
    sql("CREATE VIRTUAL TABLE store_vocabulary USING fts5vocab(store_words, 'row')")


def confirm() -> bool:
    """Whether the indexes of chunks and of blocks hold just what they should. No writer waits for the answer."""
    connection.ensure_connection()
    try:
        # FTS5's check counts as a write, so it is made in a copy, which has no name and goes when it is closed.
        with closing(sqlite3.connect("", isolation_level=None)) as copy:
            connection.connection.backup(copy)
            copy.execute("SELECT term FROM store_vocabulary LIMIT 1").fetchall()
            for table in ("store_words", "store_block_words"):
                copy.execute(f"INSERT INTO {table}({table}, rank) VALUES ('integrity-check', 1)")
    except sqlite3.Error:
        return False
    return True


def make_again(table: str, content: str, detail: str, companion: str = "") -> None:
    # FTS5 cannot drop a table whose own parts are damaged, so its entry is struck out and the parts are dropped.
    sql("PRAGMA writable_schema = ON")
    sql("DELETE FROM sqlite_master WHERE name IN (%s, %s)", table, companion)
    sql("PRAGMA writable_schema = RESET")
    for part in ("data", "idx", "docsize", "config"):
        sql(f"DROP TABLE IF EXISTS {table}_{part}")
    # The terms come analysed, so the tokenizer only has to split them at spaces.
    sql(
        f"CREATE VIRTUAL TABLE {table} USING fts5("
        f"terms, content='{content}', content_rowid='id', {detail}, tokenize=\"ascii tokenchars '_+#'\")"
    )
    sql(f"INSERT INTO {table}({table}) VALUES ('rebuild')")


def size() -> int:
    return int(sql("SELECT count(*) FROM store_words_docsize")[0][0])


def frequencies(terms: Collection[str]) -> dict[str, int]:
    places = ", ".join(["%s"] * len(terms))
    return dict(sql(f"SELECT term, doc FROM store_vocabulary WHERE term IN ({places})", *terms))


def with_any(scorer: Scorer, essential: Collection[str] = ()) -> Hits:
    terms = sorted(set[str]().union(*scorer.weights))
    if not essential:
        return _matching(any_of(terms))
    # bm25() counts a term each time that it is named. The essential ones are named twice, so the others must be too.
    others = [term for term in terms if term not in essential]
    return _matching(f"{any_of(sorted(essential))} AND {any_of(terms + others)}")


def any_of(terms: Iterable[str]) -> str:
    return f"({' OR '.join(map(_quote, terms))})"


def with_phrases(phrases: Sequence[Sequence[str]]) -> Hits:
    return _matching(" AND ".join(_quote(" ".join(words)) for words in phrases))


def with_prefix(start: str) -> Hits:
    return "SELECT rowid AS id, 0 AS cost FROM store_words WHERE store_words MATCH %s", [f"{_quote(start)}*"]


def _matching(expression: str) -> Hits:
    return "SELECT rowid AS id, bm25(store_words) AS cost FROM store_words WHERE store_words MATCH %s", [expression]


def _quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def best_by_shortcut(scorer: Scorer, wanted: Wanted) -> list[int] | None:
    # A try that finds too few is wasted, and a small share is known only roughly.
    margin = candidates.MARGIN if wanted.is_narrow else 1
    essential = scorer.essential(at_least=margin * wanted.pool / wanted.share)
    if not essential:
        return None
    found = best(with_any(scorer, essential), wanted, in_full=True)
    return found if found and len(found) >= wanted.pool else None


def best(hits: Hits, wanted: Wanted, *, in_full: bool = False) -> list[int] | None:
    query, params = _only_passing(hits, wanted) if wanted.is_narrow else hits
    depth = candidates.DEPTH if wanted.is_narrow else wanted.depth
    ranked = [pk for (pk,) in sql(f"SELECT id FROM ({query} ORDER BY cost, id DESC LIMIT %s)", *params, depth)]
    return candidates.passing(ranked, wanted.within, wanted.records, wanted.pool, depth=depth, in_full=in_full)


def best_per_record(hits: Hits, wanted: Wanted) -> list[int]:
    query, params = _only_passing(hits, wanted)
    # bm25() works only in the query that does the matching. A LIMIT keeps SQLite from merging that into the outer one.
    grouped = f"""
        SELECT hit.id, min(hit.cost) AS cost FROM ({query} LIMIT -1) AS hit CROSS JOIN store_chunk AS chunk
        WHERE chunk.id = hit.id GROUP BY chunk.record_id ORDER BY cost, hit.id DESC LIMIT %s
    """
    return [pk for pk, _ in sql(grouped, *params, max(wanted.pool, wanted.records))]


def _only_passing(hits: Hits, wanted: Wanted) -> Hits:
    """Test each match against a list of all chunks that pass. That costs far less than scoring it."""
    query, params = hits
    records, filters = wanted.listing()
    # Without the plus, SQLite would run the whole match again for each id.
    return f"{query} AND +rowid IN (SELECT id FROM store_chunk WHERE record_id IN ({records}))", [*params, *filters]
