"""Proposing the chunks that have a query's words, on either database."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from afterchat.search.bm25 import Scorer
from afterchat.search.fusion import POOL
from afterchat.store import engine
from afterchat.store.index import candidates, postgresql, sqlite
from afterchat.store.index.candidates import Hits, Wanted
from afterchat.store.index.memory import memory
from afterchat.store.models import IndexState
from afterchat.store.models.records import RecordQuerySet
from afterchat.store.prepared import Prepared

# Counting a term's chunks takes as long as it has chunks. The counts of common terms change slowly, and are kept.
_COMMON = 50
_DRIFT = 1.1
_stored_state = Prepared(lambda: IndexState.objects.all())


class Backend(Protocol):
    """One database's index. The `with_` methods give a query for chunks' ids and costs, the best being lowest.

    `best_by_shortcut` may leave out chunks that have too little of the query. It gives None if too few are left.
    `best` gives None if the best chunks are from too few records, or too few of them pass.
    """

    def add(self, chunks: Iterable[tuple[int, str]]) -> None: ...
    def remove(self, chunks: Iterable[tuple[int, str]]) -> None: ...
    def rebuild(self) -> None: ...
    def confirm(self) -> bool: ...
    def size(self) -> int: ...
    def frequencies(self, terms: Collection[str]) -> dict[str, int]: ...
    def with_any(self, scorer: Scorer) -> Hits: ...
    def with_phrases(self, phrases: Sequence[Sequence[str]]) -> Hits: ...
    def with_prefix(self, start: str) -> Hits: ...
    def best_by_shortcut(self, scorer: Scorer, wanted: Wanted) -> list[int] | None: ...
    def best(self, hits: Hits, wanted: Wanted) -> list[int] | None: ...
    def best_per_record(self, hits: Hits, wanted: Wanted) -> list[int]: ...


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


def with_any(scorer: Scorer, within: RecordQuerySet, records: int, pool: int = POOL) -> list[int]:
    if not scorer.weights:
        return []
    wanted = candidates.wanted(within, records, pool, scorer.matches(), scorer.chunks)
    best = backend().best_by_shortcut(scorer, wanted)
    return _best(backend().with_any(scorer), wanted) if best is None else best


def with_phrases(phrases: Sequence[Sequence[str]], within: RecordQuerySet, records: int, pool: int) -> list[int]:
    if not phrases:
        return []
    totals = state()
    terms = {term for phrase in phrases for term in phrase}
    counts = frequencies(terms, totals)
    matches = min(counts.get(term, 0) for term in terms)
    return _best(backend().with_phrases(phrases), candidates.wanted(within, records, pool, matches, totals.chunks))


def with_prefix(start: str, within: RecordQuerySet, pool: int) -> list[int]:
    chunks = state().chunks
    return _best(backend().with_prefix(start), candidates.wanted(within, 1, pool, chunks, chunks))


def _best(hits: Hits, wanted: Wanted) -> list[int]:
    best = backend().best(hits, wanted)
    return backend().best_per_record(hits, wanted) if best is None else best
