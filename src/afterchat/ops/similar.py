"""We already tried that: the records that say nearly what a new one says."""

import logging
from contextlib import nullcontext, suppress

from django.db import connection, transaction

from afterchat.ops import describe, filters
from afterchat.ops.access import Rights
from afterchat.ops.indexing import embedding
from afterchat.schemas.records import Saved, Similar
from afterchat.search import chunks, likeness
from afterchat.search import query as queries
from afterchat.search.bm25 import Scorer
from afterchat.search.meaning import provider
from afterchat.search.meaning.embedder import NoMeaning
from afterchat.store.index import candidates, vectors, words
from afterchat.store.models import IndexState, Record

logger = logging.getLogger(__name__)

MOST = 3
_POOL = 12
# Candidates come from the text's rarest words, up to so many of their occurrences, however large the store is.
_OCCURRENCES = 600


def added_to(saved: Saved, may: Rights, record: Record) -> Saved:
    """Call it after `writing`: the record is safe by then, and no writer waits for this."""
    try:
        # Under an Idempotency-Key the transaction is still open, and must outlive a failure here.
        with transaction.atomic() if connection.in_atomic_block else nullcontext():
            saved.similar = _find(may, record, {link.ref for link in saved.links if link.relation != "mentions"})
    except Exception:
        logger.exception("Looking for records like %s failed", record.ref)
    return saved


def _find(may: Rights, record: Record, known: set[str]) -> list[Similar]:
    state = IndexState.current()
    text = embedding.text_of(record.title, next((first.text for first in chunks.split("\n".join(record.texts()))), ""))
    query = queries.parse(text, state.languages)
    frequencies = words.frequencies(query.terms, state)
    scorer = Scorer(query, frequencies, state.chunks, state.words)
    others = filters.records(may, record.project_id, ["all"]).exclude(ref__in=[record.ref, *known])
    proposed = words.with_any(scorer.rarest(frequencies, _OCCURRENCES), others, 1, _POOL)

    closeness: dict[int, float] = {}
    # Never loaded for this, and never waited for within a transaction.
    if (source := provider.current()) and source.ready() and not connection.in_atomic_block:
        with suppress(NoMeaning), source.using() as model:
            matrix = vectors.loaded(embedding.space_for(model), state)
            scan = vectors.Scan(matrix, model.passage(text), centred=False)
            proposed += scan.nearest(others, 1, _POOL)
            judged, _, cosines = scan.judge(proposed)
            closeness = dict(zip(judged, model.closeness(scan.vector, cosines).tolist(), strict=True))
    if not proposed:
        return []

    passages = candidates.passages(proposed)
    titles = dict(Record.objects.filter(pk__in={passage.record for passage in passages}).values_list("pk", "title"))
    by_title = likeness.title_judge(record.title, state.languages)
    degrees: dict[int, float] = {}
    for passage in passages:
        terms = set(passage.terms.split())
        shared = likeness.by_words(scorer.weights, terms, query.length, passage.length)
        title = by_title(titles[passage.record], terms)
        degree = likeness.degree(shared, title, closeness.get(passage.id), passage.language == query.language)
        if degree >= max(1, degrees.get(passage.record, 0)):
            degrees[passage.record] = degree
    return _describe(may, sorted(degrees, key=lambda pk: (degrees[pk], pk), reverse=True)[:MOST])


def _describe(may: Rights, order: list[int]) -> list[Similar]:
    found = Record.objects.defer("context", "direction", "body", "acceptance").in_bulk(order)
    records = [found[pk] for pk in order]
    items = describe.items(may, records)
    return [Similar(**item, reason=one.reason[:500]) for one, item in zip(records, items, strict=True)]
