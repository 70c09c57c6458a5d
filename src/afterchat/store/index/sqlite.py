"""Finding chunks by their terms with FTS5."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.db import connection

from afterchat.search.bm25 import Scorer


def add(chunks: Iterable[tuple[int, str]]) -> None:
    with connection.cursor() as cursor:
        cursor.executemany("INSERT INTO store_words(rowid, terms) VALUES (%s, %s)", list(chunks))


def remove(chunks: Iterable[tuple[int, str]]) -> None:
    with connection.cursor() as cursor:
        cursor.executemany("INSERT INTO store_words(store_words, rowid, terms) VALUES ('delete', %s, %s)", list(chunks))


def rebuild() -> None:
    """Start again from the chunks."""
    with connection.cursor() as cursor:
        # FTS5 cannot drop a table whose own parts are damaged, so its entry is struck out and the parts are dropped.
        cursor.execute("PRAGMA writable_schema = ON")
        cursor.execute("DELETE FROM sqlite_master WHERE name IN ('store_words', 'store_vocabulary')")
        cursor.execute("PRAGMA writable_schema = RESET")
        for part in ("data", "idx", "docsize", "config"):
            cursor.execute(f"DROP TABLE IF EXISTS store_words_{part}")
        # The terms come analysed, so the tokenizer only has to split them at spaces.
        cursor.execute(
            "CREATE VIRTUAL TABLE store_words USING fts5("
            "terms, content='store_chunk', content_rowid='id', tokenize=\"ascii tokenchars '_+#'\")"
        )
        cursor.execute("CREATE VIRTUAL TABLE store_vocabulary USING fts5vocab(store_words, 'row')")
        cursor.execute("INSERT INTO store_words(store_words) VALUES ('rebuild')")


def size() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM store_words_docsize")
        return int(cursor.fetchone()[0])


def frequencies(terms: Collection[str]) -> dict[str, int]:
    with connection.cursor() as cursor:
        places = ", ".join(["%s"] * len(terms))
        cursor.execute(f"SELECT term, doc FROM store_vocabulary WHERE term IN ({places})", list(terms))
        return dict(cursor.fetchall())


def with_any(scorer: Scorer, essential: Collection[str]) -> tuple[str, list[Any]]:
    terms = sorted(set[str]().union(*scorer.weights))
    if not essential:
        return _matching(_any_of(terms))
    # bm25() counts a term each time that it is named. The essential ones are named twice, so the others must be too.
    others = [term for term in terms if term not in essential]
    return _matching(f"{_any_of(sorted(essential))} AND {_any_of(terms + others)}")


def _any_of(terms: Iterable[str]) -> str:
    return f"({' OR '.join(map(_quote, terms))})"


def with_phrases(phrases: Sequence[Sequence[str]]) -> tuple[str, list[Any]]:
    return _matching(" AND ".join(_quote(" ".join(words)) for words in phrases))


def _matching(expression: str) -> tuple[str, list[Any]]:
    return "SELECT rowid AS id, bm25(store_words) AS cost FROM store_words WHERE store_words MATCH %s", [expression]


def _quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


# bm25() works only in the query that does the matching. A LIMIT keeps SQLite from merging that into the outer one.
BEST_PER_RECORD = """
    SELECT hit.id, min(hit.cost) AS cost FROM ({hits} LIMIT -1) AS hit CROSS JOIN store_chunk AS chunk
    WHERE chunk.id = hit.id AND chunk.record_id IN ({records})
    GROUP BY chunk.record_id ORDER BY cost, hit.id DESC LIMIT %s
"""
