"""Proposing the chunks that have a query's words, on either database."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from django.db import connection
from django.db.models import Exists, OuterRef, QuerySet

from afterchat.search.bm25 import Scorer
from afterchat.store import engine
from afterchat.store.index import postgresql, sqlite
from afterchat.store.models import Chunk, Record

POOL = 100


class Backend(Protocol):
    """`with_any` and `with_phrases` give a query for rows of a chunk's id and a cost, the best being lowest."""

    BEST_PER_RECORD: str

    def add(self, chunks: Iterable[tuple[int, str]]) -> None: ...
    def remove(self, chunks: Iterable[tuple[int, str]]) -> None: ...
    def rebuild(self) -> None: ...
    def frequencies(self, terms: Collection[str]) -> dict[str, int]: ...
    def with_any(self, weights: Mapping[frozenset[str], float], average_length: float) -> tuple[str, list[Any]]: ...
    def with_phrases(self, phrases: Sequence[Sequence[str]]) -> tuple[str, list[Any]]: ...


class Passage(NamedTuple):
    id: int
    record: int
    entry: int | None
    length: int
    language: str
    terms: str
    text: str


def backend() -> Backend:
    return sqlite if engine.is_sqlite() else postgresql


def with_any_word(scorer: Scorer, within: QuerySet[Record], records: int) -> list[Passage]:
    if not scorer.weights:
        return []
    return _best(*backend().with_any(scorer.weights, scorer.average_length), within, records)


def with_phrases(phrases: Sequence[Sequence[str]], within: QuerySet[Record], records: int) -> list[Passage]:
    return _best(*backend().with_phrases(phrases), within, records) if phrases else []


def passages(ids: Collection[int], within: QuerySet[Record]) -> list[Passage]:
    # Asking of each chunk's record costs little; listing all that pass the filters costs as much as the store is big.
    chunks = Chunk.objects.filter(Exists(within.filter(pk=OuterRef("record"))), pk__in=ids)
    return [Passage(*row) for row in chunks.values_list(*Passage._fields)]


def _best(hits: str, params: list[Any], within: QuerySet[Record], records: int) -> list[Passage]:
    """The best passages among `within`, from at least so many records if there are that many."""
    pool = max(POOL, 2 * records)
    with connection.cursor() as cursor:
        # What passes the filters among the best of all is the start of the filtered ranking, and mostly enough.
        cursor.execute(f"SELECT id FROM ({hits} ORDER BY cost, id DESC LIMIT %s) AS hit", [*params, pool])
        ids = [row[0] for row in cursor.fetchall()]
        found = passages(ids, within)
        if len(ids) < pool or len({passage.record for passage in found}) >= 2 * records:
            return found
        allowed, filters = within.values("pk").query.sql_with_params()
        cursor.execute(backend().BEST_PER_RECORD.format(hits=hits, records=allowed), [*params, *filters, pool])
        return found + passages({row[0] for row in cursor.fetchall()} - set(ids), within)
