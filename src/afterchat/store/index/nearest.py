"""Proposing the chunks that are nearest to a vector: by a scan in memory, which is exact, or by pgvector's index."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Protocol

from afterchat.search.fusion import POOL
from afterchat.store import upgrade
from afterchat.store.index import candidates, pgvector
from afterchat.store.index.memory import Memory, memory
from afterchat.store.models import Chunk, IndexState, Space, Vector
from afterchat.store.models.records import RecordQuerySet
from afterchat.store.prepared import Prepared

if TYPE_CHECKING:
    from afterchat.search.meaning.matrix import Matrix
    from afterchat.search.meaning.model import Vector as Array

_BATCH = 5000
# Some passages are close to everything. Taking a little of the store's average out of the query makes up for that.
_CENTRING = 0.25
_MEAN_DRIFT = 1.02
_CHUNKS_FOR_A_DEPTH = 65_000
# Where no more than these pass a filter, the index would mostly propose others, and reading them all is quicker.
_FEW_RECORDS, _FEW_CHUNKS = 5000, 15_000
# No filter on the space, which would draw SQLite to that index and make it read every row each time.
_stored_after = Prepared(
    lambda pk: Vector.objects.filter(pk__gt=pk).order_by("pk").values_list("pk", "space", "chunk", "packed")[:_BATCH]
)


class Scan(Protocol):
    """One vector against all that are stored. Making one asks nothing of the database, so any thread may."""

    vector: "Array"

    def nearest(self, within: RecordQuerySet, records: int, pool: int = POOL) -> list[int]: ...

    def judge(self, chunks: list[int]) -> "tuple[list[int], Array, Array]":
        """Those of the chunks that have a vector, with their scores and their plain cosines."""


def scanner(space: Space, state: IndexState) -> "Callable[[Array, Array | None], Scan]":
    """Give a function that makes a `Scan` from a query and its bias, or from a passage and None."""
    kept, last = memory(), pgvector.copied_to(space)
    with kept.lock:
        identity = (space.pk, upgrade.made_at())
        if kept.space != identity:
            kept.matrix, kept.mean, kept.space = None, None, identity
        later = [] if last is None else _stored_after(last)
        if last is None or len(later) == _BATCH:
            return partial(_InMemory, _loaded(kept, space, state))
        if not kept.mean or not kept.mean[1] / _MEAN_DRIFT <= state.chunks <= kept.mean[1] * _MEAN_DRIFT:
            kept.mean = pgvector.mean(space, state.chunks), state.chunks
        kept.matrix = None
        return partial(_ByIndex, space, [row[2:] for row in later if row[1] == space.pk], *kept.mean)


def _loaded(kept: Memory, space: Space, state: IndexState) -> "Matrix":
    """The matrix, with any vectors that were stored since the last call."""
    from afterchat.search.meaning.matrix import Matrix

    # The rows of replaced chunks stay until they are a good part of the whole.
    if kept.matrix is None or kept.matrix.size > 1.5 * state.chunks + POOL:
        kept.matrix, kept.last_vector = Matrix(space.dimensions), 0
    while batch := _stored_after(kept.last_vector):
        sound = [row for row in batch if row[1] == space.pk and len(row[3]) == kept.matrix.row_type.itemsize]
        kept.matrix.extend([row[2] for row in sound], [bytes(row[3]) for row in sound])
        kept.last_vector = batch[-1][0]
    return kept.matrix


def _aim(vector: "Array", bias: "Array | None", mean: "Array", size: int) -> "Array":
    # The average of a handful of passages says more about them than about what is usual.
    return vector if bias is None else vector - bias - _CENTRING * min(size / POOL, 1) * mean


class _InMemory:
    def __init__(self, matrix: "Matrix", vector: "Array", bias: "Array | None") -> None:
        self.matrix, self.vector = matrix, vector
        self.scores = matrix.scan(_aim(vector, bias, matrix.mean(), matrix.size))

    def nearest(self, within: RecordQuerySet, records: int, pool: int = POOL) -> list[int]:
        from afterchat.search.meaning.matrix import best_first

        ranked = self.matrix.chunks_at(best_first(self.scores, candidates.DEPTH))
        if (best := candidates.passing(ranked, within, records, pool)) is not None:
            return best
        record_of = dict(Chunk.objects.filter(record__in=candidates.listed(within)).values_list("pk", "record"))
        rows = self.matrix.rows_of(record_of, len(self.scores))
        best_of: dict[int, int] = {}
        for chunk in self.matrix.chunks_at(rows[best_first(self.scores[rows], len(rows))]):
            best_of.setdefault(record_of[chunk], chunk)
            if len(best_of) >= max(pool, records):
                break
        return list(best_of.values())

    def judge(self, chunks: list[int]) -> "tuple[list[int], Array, Array]":
        rows = self.matrix.rows_of(chunks, len(self.scores))
        return self.matrix.chunks_at(rows), self.scores[rows], self.matrix.scan(self.vector, rows)


class _ByIndex:
    def __init__(
        self,
        space: Space,
        later: list[tuple[int, bytes | memoryview]],
        mean: list[float],
        size: int,
        vector: "Array",
        bias: "Array | None",
    ) -> None:
        """`later` are the vectors that the index does not have yet."""
        import numpy as np

        self.space, self.later, self.size, self.vector = space, later, size, vector
        self.aim = _aim(vector, bias, np.array(mean, np.float32), size)

    def nearest(self, within: RecordQuerySet, records: int, pool: int = POOL) -> list[int]:
        most = max(pool, records)
        hits = []
        if not _are_few(within):
            # The larger the graph, the more of it must be walked for the same recall.
            depth = round(most * min(max(self.size / _CHUNKS_FOR_A_DEPTH, 4), 30))
            hits = pgvector.by_index(self.space, self.aim, within, depth // 4, depth)
        if len(hits) < most:
            hits = pgvector.exactly(self.space, self.aim, within, 4 * most)
        # Long records may have taken several places each.
        if len(hits) >= most and len({record for _, record, _ in hits}) < records:
            hits += pgvector.exactly(self.space, self.aim, within, most, one_each=True)
        chunks, scores, _ = self._scored(self.later)
        score_of = {chunk: score for chunk, _, score in hits} | dict(zip(chunks, scores.tolist(), strict=True))
        ranked = sorted(score_of, key=score_of.__getitem__, reverse=True)
        if len(ranked) >= candidates.DEPTH:
            passed = Chunk.objects.filter(pk__in=ranked, record__in=within.values("pk")).values_list("pk", flat=True)
            ranked = sorted(passed, key=score_of.__getitem__, reverse=True)[: candidates.DEPTH - 1]
        return candidates.passing(ranked, within, records, pool) or []

    def judge(self, chunks: list[int]) -> "tuple[list[int], Array, Array]":
        stored = Vector.objects.filter(chunk__in=chunks, space=self.space)
        return self._scored(list(stored.values_list("chunk", "packed")))

    def _scored(self, rows: list[tuple[int, bytes | memoryview]]) -> "tuple[list[int], Array, Array]":
        from afterchat.search.meaning.matrix import unpack

        vectors = unpack([bytes(packed) for _, packed in rows], self.space.dimensions)
        return [chunk for chunk, _ in rows], vectors @ self.aim, vectors @ self.vector


def _are_few(within: RecordQuerySet) -> bool:
    if within.values("pk")[:_FEW_RECORDS].count() == _FEW_RECORDS:
        return False
    return Chunk.objects.filter(record__in=within.values("pk")).values("pk")[:_FEW_CHUNKS].count() < _FEW_CHUNKS
