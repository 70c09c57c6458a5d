"""The side of a search that goes by meaning: which model answers, and its scan of the vectors."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from afterchat.ops.indexing import embedding
from afterchat.search.meaning import provider
from afterchat.search.meaning.embedder import Embedding, EmbeddingsUnavailable
from afterchat.search.query import Query
from afterchat.store import engine
from afterchat.store.index import nearest, vectors
from afterchat.store.models import CommitIndex, IndexState, Space
from afterchat.store.models.records import RecordQuerySet

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Model

_CAUGHT_UP_IN_A_SEARCH = 16
_CATCHING_UP_S = 1
_MOST_COUNTED = 1000
# The model and the scan let go of the interpreter, so they run while the words are looked up and scored.
_scanners = ThreadPoolExecutor(4, thread_name_prefix="afterchat-scan")


class Meaning(NamedTuple):
    model: "Model"
    space: Space
    query: Embedding
    scan: nearest.Scan


def begin(query: Query, state: IndexState, within: RecordQuerySet, notices: list[str]) -> "Future[Meaning] | None":
    """Start to embed the query and to scan. If that cannot be done, a notice says why."""
    if not (chosen := provider.current()):
        notices.append("Keyword search only: semantic search is off.")
        return None
    if not state.chunks and not CommitIndex.objects.filter(commits__gt=0).exists():
        return None
    remedy = "indexing continues in the background" if chosen.is_tended else "`afterchat reindex` catches up"
    source = _earlier_model(chosen) or chosen
    try:
        with source.using() as model:
            # An endpoint is asked at once, so that one that is down is waited for only once.
            asked = model.query(query.text) if source.is_endpoint else None
    except EmbeddingsUnavailable as error:
        notices.append(f"Keyword search only: {error}.")
        return None
    if not (space := _caught_up(source, model)):
        notices.append("Keyword search only: the store is too busy to start the semantic index.")
        return None
    if source is not chosen and (failure := chosen.failure()):
        notices.append(f"This search used the previous model, since the new one has failed: {failure}.")
    elif source is not chosen:
        notices.append(f"This search used the previous model, since the new index is not ready; {remedy}.")
    left = 0
    if vectors.may_be_behind(space):
        left = vectors.missing(space).filter(record__in=within.values("pk"))[:_MOST_COUNTED].count()
    if left:
        passages = f"{left:,} or more of the passages" if left == _MOST_COUNTED else f"{left:,} of the passages"
        notices.append(f"Semantic search is behind: {passages} can only be found by keyword; {remedy}.")
    scanner = nearest.scanner(space, state)

    def scan() -> Meaning:
        embedded = asked or model.query(query.text)
        return Meaning(model, space, embedded, scanner(embedded.vector, model.bias(query.length)))

    return _scanners.submit(scan)


def _earlier_model(chosen: provider.Provider) -> provider.Provider | None:
    """After a change of model, give the one from before for as long as it has more of the vectors."""
    key = chosen.key()
    own = embedding.stored_space(key)
    if not key or (vectors.may_be_behind(own) and _are_many_missing(own)):
        further_on = Space.objects.filter(complete_to__gt=own.complete_to if own else 0)
        for space in further_on.order_by("-complete_to"):
            if earlier := provider.of_an_earlier_model(space.key):
                return earlier
    provider.close_earlier_models()
    return None


def _are_many_missing(space: Space | None) -> bool:
    return vectors.missing(space)[_CAUGHT_UP_IN_A_SEARCH:].exists()


def _caught_up(source: provider.Provider, model: "Model") -> Space | None:
    """Embed a few waiting passages, and give the model's space. A command has no background thread to do that."""
    space = embedding.stored_space(model.key)
    if space and space.dimensions != model.dimensions:
        space = None
    deadline = time.monotonic() + _CATCHING_UP_S
    while not space or vectors.may_be_behind(space):
        is_worth_waiting = False
        with engine.unless_busy(), suppress(EmbeddingsUnavailable), embedding.turn(model.key) as ours:
            space = embedding.space_for(model)
            are_many = _are_many_missing(space)
            if ours and not (source.is_tended and are_many):
                embedding.embed_some(model, space, _CAUGHT_UP_IN_A_SEARCH)
            # Another thread is embedding the last few, among which is what the caller has just saved.
            is_worth_waiting = not (ours or are_many)
        if not is_worth_waiting or time.monotonic() > deadline:
            break
        time.sleep(0.01)
    return space
