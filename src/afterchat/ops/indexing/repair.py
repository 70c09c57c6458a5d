"""Finding and mending what is wrong with the index of words."""

from collections.abc import Callable
from typing import TypeVar

from django.db import DatabaseError
from django.db.models import Count, Exists, OuterRef, QuerySet, Sum
from django.db.models.functions import Length

from afterchat.schemas.caller import OWNER, Caller
from afterchat.store.index import words, writer
from afterchat.store.ledger import writing
from afterchat.store.models import Chunk, IndexState, Record, Space, Tag, Vector
from afterchat.store.prepared import Prepared, Slot

UPKEEP = Caller(OWNER, "upkeep")
BATCH = 25
T = TypeVar("T")
_OUTDATED = Prepared(Record.objects.filter(index_version__lt=Slot("version")).values_list("pk")[:BATCH])


def renew_some() -> bool:
    """Index a few outdated records again. Returns whether there are more."""
    if not (outdated := _OUTDATED.rows(version=writer.VERSION)):
        return False
    with writing(UPKEEP):
        for record in Record.objects.filter(pk__in=[pk for (pk,) in outdated]):
            writer.index_again(record, checking=True)
    return bool(_OUTDATED.rows(version=writer.VERSION))


def is_damage(error: Exception) -> bool:
    """Whether a database's error may come from the index of words, and so be mended by making that again."""
    signs = ("fts5", "vtable", "store_words", "store_vocabulary", "store_chunk_words", "malformed", "constraint failed")
    return isinstance(error, DatabaseError) and any(sign in str(error) for sign in signs) and "UNIQUE" not in str(error)


def mending(attempt: Callable[[], T]) -> T:
    """A damaged index must stop neither a search nor a write. The attempt that met it has been rolled back."""
    try:
        return attempt()
    except DatabaseError as error:
        if not is_damage(error):
            raise
    rebuild_words()
    return attempt()


def rebuild_words() -> None:
    with writing(UPKEEP):
        words.backend().rebuild()
        totals = Chunk.objects.aggregate(chunks=Count("pk"), words=Sum("length", default=0))
        totals["languages"] = sorted(set(Chunk.objects.values_list("language", flat=True).distinct()))
        IndexState.objects.update_or_create(pk=1, defaults=totals)


def check() -> bool:
    """Look for rows that have gone without an error, and start to make them again. Returns whether any had."""
    if _is_level():
        return False
    with writing(UPKEEP):
        # Another process may only have been in the middle of a write.
        if _is_level():
            return False
        rebuild_words()
        _unindexed().update(index_version=0)
        Record.objects.exclude(tags=[]).exclude(Exists(Tag.objects.filter(record=OuterRef("pk")))).update(
            index_version=0
        )
    return True


def _is_level() -> bool:
    counted = words.state().chunks
    return counted == Chunk.objects.count() == words.backend().size()


def _unindexed() -> QuerySet[Record]:
    return Record.objects.filter(~Exists(Chunk.objects.filter(record=OuterRef("pk"))), purged_at=None)


def check_vectors(space: Space) -> None:
    """Have vectors that are lost or malformed made again."""
    sized = Vector.objects.filter(space=space).annotate(size=Length("packed"))
    if sized.filter(size=space.row_bytes).count() < Chunk.objects.filter(pk__lte=space.complete_to).count():
        with writing(UPKEEP):
            sized.exclude(size=space.row_bytes).delete()
            Space.objects.filter(pk=space.pk).update(complete_to=0)
        space.complete_to = 0
