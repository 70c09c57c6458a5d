"""From a ranking of all chunks to the best that pass a caller's filters."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from django.db.models import Exists, OuterRef, QuerySet

from afterchat.search.fusion import POOL
from afterchat.store.models import Chunk, Record
from afterchat.store.prepared import Prepared

# How far down a ranking of all chunks to look, before ranking only those that pass.
DEPTH = 1200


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


def passing(ranked: Sequence[int], within: QuerySet[Record], records: int, pool: int = POOL) -> list[int] | None:
    """The start of the filtered ranking, from at least so many records. None if `ranked` was cut off too soon for that.

    Asking of each chunk's record costs little, while listing all that pass costs as much as the store is big.
    """
    kept: list[int] = []
    seen: set[int] = set()
    for part in (ranked[:pool], ranked[pool:]):
        record_of = dict(_passing(within)(part))
        for chunk in part:
            if chunk in record_of and (len(kept) < pool or (record_of[chunk] not in seen and len(seen) < records)):
                kept.append(chunk)
                seen.add(record_of[chunk])
        if len(kept) >= pool // 2 and len(seen) >= records:
            return kept
    return kept if len(ranked) < DEPTH else None
