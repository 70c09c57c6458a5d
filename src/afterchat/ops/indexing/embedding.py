"""Giving chunks their vectors. One process does it at a time, and the store alone says what is left to do."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from afterchat.ops.indexing.repair import UPKEEP
from afterchat.store import engine
from afterchat.store.index import vectors
from afterchat.store.ledger import writing
from afterchat.store.models import Space
from afterchat.store.prepared import Prepared

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Model

_space_with_key = Prepared(lambda key: Space.objects.filter(key=key))


def text_of(title: str, passage: str) -> str:
    return f"{title}\n{passage}".strip()


def stored_space(key: str | None) -> Space | None:
    return _space_with_key.first(key) if key else None


def space_for(model: "Model") -> Space:
    # Each model has vectors of its own, so processes with different settings never undo one another's work.
    if (space := stored_space(model.key)) and space.dimensions == model.dimensions:
        return space
    with writing(UPKEEP):
        Space.objects.filter(key=model.key).exclude(dimensions=model.dimensions).delete()
        return Space.objects.get_or_create(key=model.key, dimensions=model.dimensions)[0]


def turn(key: str) -> AbstractContextManager[bool]:
    """Take the turn to embed, if it is free. The lock goes with its process, so a crash leaves none behind."""
    return engine.lock_if_free(f"embedding-{key[:12]}")


def embed_some(model: "Model", space: Space, most: int | None = None) -> int:
    """Embed one batch, and return its size. The newest go first, so that a fresh record does not wait behind an import.

    `most` limits the batch for a caller who is waiting.
    """
    from afterchat.search.meaning.matrix import pack
    from afterchat.search.meaning.model import BATCH_TIMEOUT_S, QUERY_TIMEOUT_S

    if not vectors.may_be_behind(space):
        return 0
    # With nothing to embed, saving still records that the space is complete.
    batch = vectors.newest_missing(space, most or model.embedder.batch_size)
    timeout = QUERY_TIMEOUT_S if most else BATCH_TIMEOUT_S
    made = model.packed([text_of(title, text) for _, title, text in batch], timeout)
    by_chunk = {row[0]: one for row, one in zip(batch, made, strict=True)}
    packed = {chunk: pack(one.vector[None])[0] for chunk, one in by_chunk.items()}
    with writing(UPKEEP):
        if Space.objects.filter(pk=space.pk).exists():
            vectors.save(space, packed, {chunk: one.signs for chunk, one in by_chunk.items()})
    return len(batch)
