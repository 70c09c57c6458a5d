"""Finding and repairing what is wrong with the index of words."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from django.db import DatabaseError
from django.db.models import Count, QuerySet, Sum
from django.db.models.functions import Length

from afterchat.domain.caller import OWNER, Caller
from afterchat.store import engine, tables
from afterchat.store.index import blocks, words, writer
from afterchat.store.index.commits import words as commit_words
from afterchat.store.index.memory import memory
from afterchat.store.ledger import writing
from afterchat.store.models import Chunk, IndexState, Record, Space, TokenSigns, Vector
from afterchat.store.prepared import Prepared

UPKEEP = Caller(OWNER, "upkeep")
BATCH = 25
_VECTORS_AT_ONCE = 900
_CHECK_EVERY_S = 60
T = TypeVar("T")
_any_outdated = Prepared(lambda version: Record.objects.filter(index_version__lt=version).values_list("pk")[:1])


def renew_some() -> bool:
    """Index a few outdated records again. Returns whether there are more."""
    if not is_outdated():
        return False
    with writing(UPKEEP) as write:
        outdated = Record.objects.filter(index_version__lt=writer.VERSION)
        for record in write.share_of(deque(outdated[:BATCH])):
            writer.index_again(record)
    return is_outdated()


def is_damage(error: Exception) -> bool:
    """Whether a database's error may come from the index of words, and so be fixed by rebuilding that index."""
    code = getattr(error.__cause__, "sqlite_errorname", "")
    if code in ("SQLITE_CORRUPT_VTAB", "SQLITE_CONSTRAINT"):
        return True
    if code == "SQLITE_CORRUPT":
        return engine.is_sound_but_for_words()  # A file that is itself damaged must be left as it is.
    signs = ("fts5", "vtable", "store_words", "store_vocabulary", "store_chunk_words", blocks.TABLE, commit_words.TABLE)
    return any(sign in str(error) for sign in signs)


def with_repair(attempt: Callable[[], T]) -> T:
    """Run the attempt. If it meets a damaged index, it is rolled back, and run again once that is rebuilt."""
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
        if not blocks.is_sound():
            blocks.rebuild()
        if not commit_words.is_sound():
            commit_words.rebuild()
        IndexState.objects.update_or_create(pk=1, defaults=_totals())


def rebuild_words_if_wrong() -> None:
    # Rebuilding holds every writer off for as long as the store is large, and finding out does not.
    if not words.backend().confirm():
        rebuild_words()
        return
    with tables.snapshot():
        kept = IndexState.objects.values("chunks", "words", "languages").first()
        is_counted_right = kept == _totals()
    if not is_counted_right:
        with writing(UPKEEP):
            IndexState.objects.update_or_create(pk=1, defaults=_totals())


def _totals() -> dict[str, Any]:
    totals = Chunk.objects.aggregate(chunks=Count("pk"), words=Sum("length", default=0))
    # A block does not say which language it is in.
    of_blocks = words.state().languages if blocks.exist() else []
    totals["languages"] = sorted({*Chunk.objects.values_list("language", flat=True).distinct(), *of_blocks})
    return totals


def drop_spaces(spaces: QuerySet[Space]) -> None:
    # A model has a vector for every chunk, so they go a few at a time.
    for space in spaces:
        its_vectors = Vector.objects.filter(space=space)
        is_gone = False
        while not is_gone:
            with writing(UPKEEP):
                its_row = Space.objects.filter(pk=space.pk)
                its_row.update(complete_to=0)  # In case this is cut short.
                some = list(its_vectors.values_list("chunk", flat=True)[:_VECTORS_AT_ONCE])
                its_vectors.filter(chunk__in=some).delete()
                TokenSigns.objects.filter(space=space, chunk__in=some).delete()
                is_gone = len(some) < _VECTORS_AT_ONCE
                if is_gone:
                    its_row.delete()


def is_outdated() -> bool:
    return bool(_any_outdated(writer.VERSION))


def is_check_due() -> bool:
    last = memory().checked_at
    return last is None or time.monotonic() - last > _CHECK_EVERY_S


def check() -> bool:
    """Look for rows that have gone without an error, and start to make them again. Returns whether any had."""
    memory().checked_at = time.monotonic()
    if _counts_match():
        return False
    with writing(UPKEEP):
        # Another process may only have been in the middle of a write.
        if _counts_match():
            return False
        if words.state().chunks != Chunk.objects.count():
            Record.objects.update(index_version=0)  # Nothing tells whose the lost chunks were.
        rebuild_words()
    return True


def is_sound() -> bool:
    try:
        return _counts_match()
    except DatabaseError:
        return False


def _counts_match() -> bool:
    counted = words.state().chunks
    return counted == Chunk.objects.count() == words.backend().size() and blocks.is_level()


def check_vectors(space: Space) -> None:
    """Have vectors that are lost or malformed made again."""
    sized = Vector.objects.filter(space=space).annotate(size=Length("packed"))
    due = Chunk.objects.filter(pk__lte=space.complete_to).count()
    if sized.exclude(size=space.row_bytes).exists() or sized.filter(chunk__lte=space.complete_to).count() < due:
        with writing(UPKEEP):
            sized.exclude(size=space.row_bytes).delete()
            Space.objects.filter(pk=space.pk).update(complete_to=0)
        space.complete_to = 0


def drop_empty_vectors(space: Space) -> None:
    """Drop the vectors of texts that an endpoint rejected, which it may take now."""
    from afterchat.search.meaning.matrix import says_nothing

    rows = Vector.objects.filter(space=space).values_list("pk", "packed").iterator()
    for pk in [pk for pk, packed in rows if says_nothing(bytes(packed))]:
        with writing(UPKEEP):
            Vector.objects.filter(pk=pk).delete()
