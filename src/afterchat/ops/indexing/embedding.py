"""Giving chunks their vectors. One process does it at a time, and the store alone says what is left to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from afterchat.ops.indexing.repair import UPKEEP
from afterchat.store import engine
from afterchat.store.index import vectors
from afterchat.store.ledger import writing
from afterchat.store.models import Space
from afterchat.store.prepared import Prepared, Slot

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Model

_SPACE = Prepared(Space.objects.filter(key=Slot("key")))


def text_of(title: str, passage: str) -> str:
    return f"{title}\n{passage}".strip()


def stored_space(key: str | None) -> Space | None:
    return next(iter(_SPACE.objects(key=key)), None) if key else None


def space_for(model: "Model") -> Space:
    """Each model has vectors of its own, so processes with different settings never undo one another's work."""
    if (space := stored_space(model.key)) and space.dimensions == model.dimensions:
        return space
    with writing(UPKEEP):
        Space.objects.filter(key=model.key).exclude(dimensions=model.dimensions).delete()
        return Space.objects.get_or_create(key=model.key, dimensions=model.dimensions)[0]


@contextmanager
def turn(key: str) -> Iterator[bool]:
    """Whether it is this thread's turn to embed. The lock goes with its process, so a crash leaves none behind."""
    with engine.lock_if_free(f"embedding-{key[:12]}") as taken:
        yield taken


def embed_some(model: "Model", space: Space, most: int | None = None) -> int:
    """One batch, newest first, so that a fresh record does not wait behind an import. Returns how many it held.

    Somebody is waiting for one that is limited to the `most`.
    """
    from afterchat.search.meaning.matrix import pack
    from afterchat.search.meaning.model import BATCH_TIMEOUT_S, QUERY_TIMEOUT_S

    if not vectors.may_be_behind(space):
        return 0
    # With nothing to embed, saving still records that the space is complete.
    batch = vectors.newest_missing(space, most or model.embedder.batch_size)
    timeout = QUERY_TIMEOUT_S if most else BATCH_TIMEOUT_S
    packed = pack(model.passages([text_of(title, text) for _, title, text in batch], timeout)) if batch else []
    with writing(UPKEEP):
        if Space.objects.filter(pk=space.pk).exists():
            vectors.save(space, {row[0]: one for row, one in zip(batch, packed, strict=True)})
    return len(batch)
