"""The chunks' vectors: which are missing, and storing them.

They are int8 rows in an ordinary table. Each process that searches keeps them in memory and scans them all, unless
pgvector has a copy. Only the process that holds a lock embeds, and a process that dies releases that lock.
"""

from collections.abc import Collection, Mapping

from django.db.models import Exists, Max, OuterRef, QuerySet

from afterchat.store.index.memory import memory
from afterchat.store.models import Chunk, Space, TokenSigns, Vector
from afterchat.store.prepared import Prepared

_any_later_chunk = Prepared(lambda pk: Chunk.objects.filter(pk__gt=pk).values_list("pk")[:1])
_signs_of = Prepared(
    lambda ids, space: TokenSigns.objects.filter(chunk__in=ids, space=space).values_list("chunk", "packed")
)


def signs_of(space: Space, chunks: Collection[int]) -> dict[int, bytes]:
    return {chunk: bytes(packed) for chunk, packed in _signs_of(chunks, space.pk)}


def may_be_behind(space: Space | None) -> bool:
    return bool(_any_later_chunk(space.complete_to if space else 0))


def missing(space: Space | None) -> QuerySet[Chunk]:
    if space is None:
        return Chunk.objects.all()
    has_one = Exists(Vector.objects.filter(space=space, chunk=OuterRef("pk")))
    return Chunk.objects.filter(~has_one, pk__gt=space.complete_to)


def newest_missing(space: Space, most: int) -> list[tuple[int, str, str]]:
    """The newest chunks with no vector, with title and text. It skips the stretch that is known to be done."""
    newest = missing(space).order_by("-pk").values_list("pk", "record__title", "text")
    first, last = memory().embedded
    found = list(newest.filter(pk__gt=last)[:most])
    if len(found) < most and first > space.complete_to:
        found += newest.filter(pk__lt=first)[: most - len(found)]
    # The stretch may have lost vectors since, or be another model's.
    return found or list(newest[:most])


def save(space: Space, packed: Mapping[int, bytes], signs: Mapping[int, bytes]) -> None:
    """Store vectors, inside `writing`. Some of the chunks may have been replaced while they were embedded."""
    wanted = list(missing(space).filter(pk__in=packed).values_list("pk", flat=True))
    Vector.objects.bulk_create(Vector(space=space, chunk_id=chunk, packed=packed[chunk]) for chunk in wanted)
    # A chunk whose vector was lost may still have them.
    rows = (TokenSigns(space=space, chunk_id=chunk, packed=signs[chunk]) for chunk in wanted if signs.get(chunk))
    TokenSigns.objects.bulk_create(rows, ignore_conflicts=True)
    first = min(packed, default=0)
    newest = missing(space).order_by("-pk").values("pk")
    memory().embedded = first, max([memory().embedded[1], *packed])
    if not (newest.filter(pk__lt=first)[:1] or newest[:1]):
        memory().embedded = 0, 0
        # Chunks are numbered in the order in which they commit, so nothing below this can go missing later.
        space.complete_to = Chunk.objects.aggregate(last=Max("pk", default=0))["last"]
        Space.objects.filter(pk=space.pk).update(complete_to=space.complete_to)
