"""The chunks' vectors: which are missing, storing them, and proposing the nearest."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from django.db.models import Exists, Max, OuterRef, QuerySet

from afterchat.search.fusion import POOL
from afterchat.store.index import candidates
from afterchat.store.index.memory import memory
from afterchat.store.models import Chunk, IndexState, Record, Space, Vector
from afterchat.store.prepared import Prepared, Slot

if TYPE_CHECKING:
    from afterchat.search.meaning.matrix import Matrix
    from afterchat.search.meaning.model import Vector as Array

_BATCH = 5000
# Some passages are close to everything. Taking a little of the store's average out of the query makes up for that.
_CENTRING = 0.25
_LATER_CHUNK = Prepared(Chunk.objects.filter(pk__gt=Slot("after")).values_list("pk")[:1])
# No filter on the space, which would draw SQLite to that index and make it read every row each time.
_NEWER = Prepared(
    Vector.objects.filter(pk__gt=Slot("after")).order_by("pk").values_list("pk", "space", "chunk", "packed")[:_BATCH]
)


def may_be_behind(space: Space | None) -> bool:
    return bool(_LATER_CHUNK.rows(after=space.complete_to if space else 0))


def missing(space: Space | None) -> QuerySet[Chunk]:
    if space is None:
        return Chunk.objects.all()
    has_one = Exists(Vector.objects.filter(space=space, chunk=OuterRef("pk")))
    return Chunk.objects.filter(~has_one, pk__gt=space.complete_to)


def save(space: Space, packed: Mapping[int, bytes]) -> None:
    """Call it inside `writing`. Some of the chunks may have been replaced while they were embedded."""
    wanted = missing(space).filter(pk__in=packed).values_list("pk", flat=True)
    Vector.objects.bulk_create(Vector(space=space, chunk_id=chunk, packed=packed[chunk]) for chunk in wanted)
    if not missing(space).order_by("-pk").values("pk")[:1]:
        # Chunks are numbered in the order in which they commit, so nothing below this can go missing later.
        space.complete_to = Chunk.objects.aggregate(last=Max("pk", default=0))["last"]
        Space.objects.filter(pk=space.pk).update(complete_to=space.complete_to)


def loaded(space: Space, state: IndexState) -> "Matrix":
    """The vectors in memory, with any that were stored since the last call."""
    from afterchat.search.meaning.matrix import Matrix

    kept = memory()
    with kept.lock:
        # The rows of replaced chunks stay until they are a good part of the whole.
        if kept.matrix is None or kept.space != space.pk or kept.matrix.size > 1.5 * state.chunks + POOL:
            kept.matrix, kept.space, kept.last_vector = Matrix(space.dimensions), space.pk, 0
        while batch := _NEWER.rows(after=kept.last_vector):
            sound = [row for row in batch if row[1] == space.pk and len(row[3]) == kept.matrix.row_type.itemsize]
            kept.matrix.extend([row[2] for row in sound], [bytes(row[3]) for row in sound])
            kept.last_vector = batch[-1][0]
        return kept.matrix


class Scan:
    """One vector against all that are stored."""

    def __init__(self, matrix: "Matrix", vector: "Array", bias: "Array | None" = None) -> None:
        """A query comes with a `bias`, which is taken out of it. A passage is compared as it is."""
        self.matrix, self.vector = matrix, vector
        # The average of a handful of passages says more about them than about what is usual.
        centring = _CENTRING * min(matrix.size / POOL, 1)
        self.scores = matrix.scan(vector if bias is None else vector - bias - centring * matrix.mean())

    def nearest(self, within: QuerySet[Record], records: int, pool: int = POOL) -> list[int]:
        from afterchat.search.meaning.matrix import best_first

        ranked = self.matrix.chunks_at(best_first(self.scores, candidates.DEPTH))
        if (best := candidates.passing(ranked, within, records, pool)) is not None:
            return best
        record_of = dict(Chunk.objects.filter(record__in=within.values("pk")).values_list("pk", "record"))
        rows = self.matrix.rows_of(record_of, len(self.scores))
        best_of: dict[int, int] = {}
        for chunk in self.matrix.chunks_at(rows[best_first(self.scores[rows], len(rows))]):
            best_of.setdefault(record_of[chunk], chunk)
            if len(best_of) >= max(pool, records):
                break
        return list(best_of.values())

    def judge(self, chunks: list[int]) -> "tuple[list[int], Array, Array]":
        """Those of the chunks that have a vector, with their scores and their plain cosines."""
        rows = self.matrix.rows_of(chunks, len(self.scores))
        return self.matrix.chunks_at(rows), self.scores[rows], self.matrix.scan(self.vector, rows)
