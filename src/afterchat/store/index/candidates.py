"""From a ranking of all chunks to the best that pass a caller's filters."""

import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, QuerySet

from afterchat.search.fusion import POOL
from afterchat.store import engine
from afterchat.store.models import Chunk, Record
from afterchat.store.models.records import RecordQuerySet
from afterchat.store.prepared import Prepared

# How far down a ranking of all chunks to look, before ranking only those that pass.
DEPTH = 1200
_SAMPLED = 200
# Edits leave gaps among the chunks' ids. Up to so many ids are tried for each chunk that is wanted in the sample.
_MOST_TRIES = 10
# A ranking is taken so many times as deep as a filter's share calls for, since that is only an estimate.
MARGIN = 3
# Where more than this share passes, the first chunks of a ranking are enough, however small the store is.
_NARROW = 1 / 8
# A query for chunks' ids and costs, with its parameters. For a narrow filter, a condition is added to its end.
Hits = tuple[str, list[Any]]


@dataclass(frozen=True)
class Wanted:
    """The best `pool` chunks of the records `within`, and more if those are not from so many `records`."""

    within: RecordQuerySet
    records: int
    pool: int
    # How many chunks the query matches, and the share of all chunks that pass the filters. Both are estimates, which
    # choose a way to search. They never decide what passes.
    matches: int
    share: float
    is_narrow: bool
    depth: int

    def listing(self) -> tuple[str, tuple[Any, ...]]:
        """A query for the ids of all records that pass."""
        return listed(self.within).query.sql_with_params()


class Passage(NamedTuple):
    id: int
    record: int
    entry: int | None
    length: int
    language: str
    terms: str
    text: str
    place: str | None
    title: str


_COLUMNS = (*Passage._fields[:-1], "record__title")
_passage_rows = Prepared(lambda ids: Chunk.objects.filter(pk__in=ids).values_list(*_COLUMNS))


def passages(ids: Collection[int]) -> list[Passage]:
    return [Passage(*row) for row in _passage_rows(ids)]


def first_passage(record: Record, entry: int | None = None) -> Passage | None:
    row = record.chunks.filter(entry=entry, place=None).order_by("pk").values_list(*_COLUMNS).first()
    return Passage(*row) if row else None


@lru_cache(maxsize=64)
def _passing(within: QuerySet[Record]) -> Prepared[tuple[int, int]]:
    return Prepared(
        lambda ids: Chunk.objects.filter(Exists(within.filter(pk=OuterRef("record"))), pk__in=ids).values_list(
            "pk", "record"
        )
    )


def listed(within: RecordQuerySet) -> QuerySet[Record, Any]:
    """The ids of all records that pass, as a subquery."""
    if engine.is_sqlite():
        within = within.of_any_project()
    return within.values("pk")


def wanted(within: RecordQuerySet, records: int, pool: int, matches: int, chunks: int) -> Wanted:
    """Choose between listing all chunks that pass, for a narrow filter, and testing the best chunks one by one."""
    if matches < DEPTH:
        return Wanted(within, records, pool, matches, share=1, is_narrow=False, depth=DEPTH)
    share = _share(within, chunks)
    depth = max(round(MARGIN * max(pool, records) / share), DEPTH)
    # How many chunks can be listed in the time that it takes to rank and test one. SQLite lists from indexes alone.
    listed_per_tested = 5 if engine.is_sqlite() else 2
    is_narrow = share < _NARROW and share * chunks < listed_per_tested * min(matches, depth)
    return Wanted(within, records, pool, matches, share, is_narrow, depth)


def _share(within: QuerySet[Record], chunks: int) -> float:
    """Estimate the share of all chunks that pass. Counting them would cost as much as the store is big."""
    [(first, last)] = engine.sql("SELECT (SELECT min(id) FROM store_chunk), (SELECT max(id) FROM store_chunk)")
    ids = range(first or 0, (last or 0) + 1)
    ids_per_chunk = len(ids) / max(chunks, 1)
    tries = min(round(_SAMPLED * min(max(ids_per_chunk, 1), _MOST_TRIES)), len(ids))
    # One from each stretch of ids, and the same each time, so that a search that is repeated has the same answer.
    chance = random.Random(0)
    sample = {ids[int((stretch + chance.random()) * len(ids) / tries)] for stretch in range(tries)}
    passed = len(_passing(within)(sample))
    return min(max(passed, 0.5) / len(sample) * ids_per_chunk, 1)


def passing(
    ranked: Sequence[int],
    within: QuerySet[Record],
    records: int,
    pool: int = POOL,
    *,
    depth: int = DEPTH,
    in_full: bool = False,
) -> list[int] | None:
    """The start of the filtered ranking, from at least so many records. None if `ranked` was cut off too soon for that.

    `ranked` was cut off if it is `depth` long. Half of the pool is enough, unless it is wanted `in_full`.
    Asking of each chunk's record costs little, while listing all that pass costs as much as the store is big.
    """
    passed: list[tuple[int, int]] = []
    start, end = 0, pool
    while part := ranked[start:end]:
        record_of = dict(_passing(within)(part))
        passed += [(chunk, record_of[chunk]) for chunk in part if chunk in record_of]
        if len(passed) >= (pool if in_full else pool // 2) and are_from(passed, records):
            return chosen(passed, records, pool)
        start, end = end, 3 * end
    return chosen(passed, records, pool) if len(ranked) < depth else None


def are_from(passed: Iterable[tuple[int, int]], records: int) -> bool:
    """Whether these pairs of a chunk and its record are from at least so many records."""
    return len({record for _, record in passed}) >= records


def chosen(passed: Iterable[tuple[int, int]], records: int, pool: int) -> list[int]:
    """The first `pool` chunks, and then the first of each further record until there are so many records."""
    kept: list[int] = []
    seen: set[int] = set()
    for chunk, record in passed:
        if len(kept) < pool or (record not in seen and len(seen) < records):
            kept.append(chunk)
            seen.add(record)
    return kept
