"""Proposing the chunks that have a query's words, on either database."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Protocol

from django.db.models import QuerySet

from afterchat.search.bm25 import Scorer
from afterchat.search.fusion import POOL
from afterchat.store import engine
from afterchat.store.index import candidates, postgresql, sqlite
from afterchat.store.index.memory import memory
from afterchat.store.models import IndexState, Record
from afterchat.store.prepared import Prepared

# Counting a term's chunks takes as long as it has chunks. The counts of common terms change slowly, and are kept.
_COMMON = 50
_DRIFT = 1.1
_stored_state = Prepared(lambda: IndexState.objects.all())


class Backend(Protocol):
    """One database's index. The `with_` methods give a query for chunks' ids and costs, the best being lowest.

    `with_any` may leave out the chunks that have none of the `essential` terms, if it is given any.
    """

    BEST_PER_RECORD: str

    def add(self, chunks: Iterable[tuple[int, str]]) -> None: ...
    def remove(self, chunks: Iterable[tuple[int, str]]) -> None: ...
    def rebuild(self) -> None: ...
    def confirm(self) -> bool: ...
    def size(self) -> int: ...
    def frequencies(self, terms: Collection[str]) -> dict[str, int]: ...
    def with_any(self, scorer: Scorer, essential: Collection[str]) -> tuple[str, list[Any]]: ...
    def with_phrases(self, phrases: Sequence[Sequence[str]]) -> tuple[str, list[Any]]: ...
    def with_prefix(self, start: str) -> tuple[str, list[Any]]: ...


def backend() -> Backend:
    return sqlite if engine.is_sqlite() else postgresql


def state() -> IndexState:
    """The index's totals. If their row is lost they start from nothing, which the next check finds out."""
    return _stored_state.first() or IndexState(pk=1)


def frequencies(terms: Collection[str], state: IndexState) -> dict[str, int]:
    kept = memory().common_terms
    counts = {}
    for term in terms:
        count, chunks = kept.get(term, (0, 0))
        if count and chunks and chunks / _DRIFT <= state.chunks <= chunks * _DRIFT:
            counts[term] = round(count * state.chunks / chunks)
    if unknown := [term for term in terms if term not in counts]:
        counted = backend().frequencies(unknown)
        kept.update((term, (count, state.chunks)) for term, count in counted.items() if count >= _COMMON)
        counts |= counted
    return counts


def with_any(scorer: Scorer, within: QuerySet[Record], records: int, pool: int = POOL) -> list[int]:
    if not scorer.weights:
        return []
    if essential := scorer.essential():
        best = candidates.passing(_ranked(*backend().with_any(scorer, essential)), within, records, pool)
        if best and len(best) >= pool:
            return best
    return _best(*backend().with_any(scorer, ()), within, records, pool)


def with_phrases(phrases: Sequence[Sequence[str]], within: QuerySet[Record], records: int, pool: int) -> list[int]:
    return _best(*backend().with_phrases(phrases), within, records, pool) if phrases else []


def with_prefix(start: str, within: QuerySet[Record], pool: int) -> list[int]:
    return _best(*backend().with_prefix(start), within, 1, pool)


def _best(hits: str, params: list[Any], within: QuerySet[Record], records: int, pool: int) -> list[int]:
    if (best := candidates.passing(_ranked(hits, params), within, records, pool)) is not None:
        return best
    allowed, filters = within.values("pk").query.sql_with_params()
    query = backend().BEST_PER_RECORD.format(hits=hits, records=allowed)
    return [row[0] for row in engine.sql(query, *params, *filters, max(pool, records))]


def _ranked(hits: str, params: list[Any]) -> list[int]:
    query = f"SELECT id FROM ({hits} ORDER BY cost, id DESC LIMIT %s) AS hit"
    return [row[0] for row in engine.sql(query, *params, candidates.DEPTH)]
