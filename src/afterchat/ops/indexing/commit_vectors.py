"""Giving commits their vectors. Whoever calls this has the turn to embed."""

from typing import TYPE_CHECKING

from afterchat.domain import commits
from afterchat.ops.indexing import embedding
from afterchat.ops.indexing.repair import UPKEEP
from afterchat.search import chunks
from afterchat.store.index.commits import vectors
from afterchat.store.ledger import writing
from afterchat.store.models import Commit, CommitIndex, Space
from afterchat.store.prepared import Prepared

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Model

# A new note waits for the batch that is under way.
_BATCH = 16
_progress = Prepared(lambda: CommitIndex.objects.only("commits", "embedded").order_by("commits"))


def text_of(commit: Commit) -> str:
    """Give what is embedded: as much as a note's first passage, so that both are close to a query alike."""
    return embedding.text_of(commit.subject[: chunks.SIZE], commits.without_signatures(commit.body)[: chunks.SIZE])


def projects_behind(space: Space | None) -> list[str]:
    """Name the projects that may lack vectors, the smallest first."""
    return [index.project for index in _progress() if vectors.may_be_behind(index, space)]


def embed_some(model: "Model", space: Space, project: str, most: int | None = None) -> int:
    """Embed one batch of the newest commits, and return its size. `most` limits it for a caller who is waiting."""
    from afterchat.search.meaning.matrix import pack
    from afterchat.search.meaning.model import BATCH_TIMEOUT_S, QUERY_TIMEOUT_S

    # With nothing to embed, saving still records that the project is complete.
    batch = list(vectors.missing(project, space).defer("terms")[: most or min(model.embedder.batch_size, _BATCH)])
    made = model.packed(list(map(text_of, batch)), QUERY_TIMEOUT_S if most else BATCH_TIMEOUT_S)
    packed = {commit: (pack(one.vector[None])[0], one.signs) for commit, one in zip(batch, made, strict=True)}
    with writing(UPKEEP):
        if Space.objects.filter(pk=space.pk).exists():
            vectors.save(project, space, packed)
    return len(batch)
