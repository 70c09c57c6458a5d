"""We already tried that: the records that say nearly what a new one says."""

import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from django.db import transaction

from afterchat.ops.core import filters
from afterchat.ops.core.access import Rights
from afterchat.ops.indexing import embedding
from afterchat.ops.records import describe
from afterchat.schemas.records import Saved, Similar
from afterchat.search import chunks, similarity
from afterchat.search import query as queries
from afterchat.search.bm25 import Scorer
from afterchat.search.meaning import provider
from afterchat.search.meaning.embedder import EmbeddingsUnavailable
from afterchat.store.index import candidates, nearest, words
from afterchat.store.models import Record

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Model

logger = logging.getLogger(__name__)

MOST = 3
_POOL = 12
# Candidates come from the text's rarest words, up to so many of their occurrences, however large the store is.
_OCCURRENCES = 600


def prepare(record: Record) -> None:
    """Have a new record embedded while it is written, since the model takes longer than the write."""
    if model := _loaded_model():
        model.expect(_text_of(record))


def _loaded_model() -> "Model | None":
    # The model is never loaded for a hint.
    source = provider.current()
    return source.ready() if source else None


def _text_of(record: Record) -> str:
    first_passage = next((passage.text for passage in chunks.split("\n".join(record.texts()))), "")
    return embedding.text_of(record.title, first_passage)


def added_to(saved: Saved, may: Rights, record: Record) -> Saved:
    """Add the similar records to the result once it has committed, so that no writer waits for the search."""

    def add() -> None:
        try:
            saved.similar = _find(may, record, {link.ref for link in saved.links if link.relation != "mentions"})
        except Exception:
            logger.exception("Looking for records like %s failed", record.ref)

    transaction.on_commit(add)
    return saved


def _find(may: Rights, record: Record, known: set[str]) -> list[Similar]:
    state = words.state()
    text = _text_of(record)
    query = queries.parse(text, state.languages)
    scorer = Scorer(query, words.frequencies(query.terms, state), state.chunks, state.words)
    others = filters.searched(may, record.project_id, types=("task", "note"))
    proposed = words.with_any(scorer.rarest(_OCCURRENCES), others, MOST + 1, _POOL)

    closeness: dict[int, float] = {}
    model = _loaded_model()
    space = embedding.stored_space(model.key) if model else None
    if model and space and space.dimensions == model.dimensions:
        with suppress(EmbeddingsUnavailable):
            scan = nearest.scanner(space, state)(model.passage(text), None)
            proposed += scan.nearest(others, MOST + 1, _POOL)
            judged, _, cosines = scan.judge(proposed)
            closeness = dict(zip(judged, model.closeness(scan.vector, cosines).tolist(), strict=True))
    passages = [passage for passage in candidates.passages(proposed) if passage.record != record.pk]
    if may.readable is not None:
        # Otherwise a hint would tell which of its words stand in projects that the caller may not read.
        scorer.take_for_rare_all_but({term for passage in passages for term in passage.terms.split()})
    by_title = similarity.title_judge(record.title, state.languages)
    bar = similarity.bar(
        [closeness.get(passage.id, 0) for passage in passages], is_modernbert=bool(model and model.has_tokens)
    )
    degrees: dict[int, float] = {}
    for passage in passages:
        terms = set(passage.terms.split())
        shared = similarity.by_words(scorer.weights, terms, query.length, passage.length)
        title = by_title(passage.title, terms)
        degree = similarity.degree(shared, title, closeness.get(passage.id, 0), bar, passage.language == query.language)
        if degree >= max(1, degrees.get(passage.record, 0)):
            degrees[passage.record] = degree
    alike = describe.in_brief(sorted(degrees, key=lambda pk: (degrees[pk], pk), reverse=True))
    alike = [other for other in alike if other.ref not in known][:MOST]
    return [
        Similar(**item, reason=other.reason[:500] if other.closed_at else "")
        for other, item in describe.items(may, alike)
    ]
