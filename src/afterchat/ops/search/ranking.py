"""The best records for a query, by words and by meaning."""

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from afterchat import config
from afterchat.errors import Unavailable
from afterchat.ops.core.access import Rights
from afterchat.ops.indexing import embedding
from afterchat.search import analysis, blocks, fusion
from afterchat.search.bm25 import Scorer
from afterchat.search.meaning import provider
from afterchat.search.meaning.embedder import EmbeddingsUnavailable
from afterchat.search.query import Query
from afterchat.store import engine
from afterchat.store.index import candidates, nearest, vectors, words
from afterchat.store.index.candidates import Passage
from afterchat.store.models import IndexState, Space
from afterchat.store.models.records import RecordQuerySet

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Model

# Below this, and below `_good_closeness`, nothing matches well.
_GOOD_SHARE_OF_WORDS = 0.4
_CAUGHT_UP_IN_A_SEARCH = 16
_CATCHING_UP_S = 1
_MOST_COUNTED = 1000
# The model and the scan let go of the interpreter, so they run while the words are looked up and scored.
_scanners = ThreadPoolExecutor(4, thread_name_prefix="afterchat-scan")


@dataclass
class Ranking:
    # The best passage of each record, best first.
    passages: list[Passage] = field(default_factory=list)
    is_weak: bool = False
    by_meaning: bool = False
    notices: list[str] = field(default_factory=list)


def rank(
    may: Rights,
    query: Query,
    scorer: Scorer,
    state: IndexState,
    within: RecordQuerySet,
    wanted: int,
    in_blocks: list[Passage],
) -> Ranking:
    ranking = Ranking()
    scanning = _begin_meaning(query, state, within, ranking.notices)
    passages = {one.id: one for one in candidates.passages(words.with_any(scorer, within, wanted)) + in_blocks}
    if may.readable is not None:
        # Otherwise the answer would tell which of the query's words stand in projects that the caller may not read.
        scorer.forget_all_but({term for passage in passages.values() for term in passage.terms.split()})
    shares = {one.id: scorer.share(one.terms, one.length) for one in passages.values()}

    meaning: dict[int, float] = {}
    closeness: dict[int, float] = {}
    if scanning and isinstance(failure := scanning.exception(), EmbeddingsUnavailable):
        ranking.notices.append(f"By words only: {failure}.")
    elif scanning:
        model, scan = scanning.result()
        ranking.by_meaning = True
        for near in candidates.passages(set(scan.nearest(within, wanted)) - set(passages)):
            passages[near.id] = near
            shares[near.id] = scorer.share(near.terms, near.length)
        chunks, scores, cosines = scan.judge(list(passages))
        meaning = dict(zip(chunks, scores.tolist(), strict=True))
        closeness = dict(zip(chunks, model.closeness(scan.vector, cosines).tolist(), strict=True))
    judged = [
        fusion.Candidate(p.id, p.record, shares[p.id], meaning.get(p.id), p.language == query.language)
        for p in passages.values()
    ]
    fused = _fusion()(judged)
    closest = max(closeness.values(), default=0)
    # Something is always nearest. With no word in common, it must be at least half as close as the best.
    matches = [one for one in judged if one.words or closeness.get(one.chunk, 0) > max(closest, 0) / 2]
    pairs = blocks.pairs(analysis.words(query.text)) if any(one.place for one in passages.values()) else set()

    def fit(one: fusion.Candidate) -> float:
        # Any stretch of a log may have all the words. Their order tells which one is meant.
        order = blocks.share_of_pairs(pairs, passages[one.chunk].terms) if passages[one.chunk].place else 0
        return one.words + closeness.get(one.chunk, 0) + order

    matches.sort(key=lambda one: (fused[one.record], fit(one), one.record), reverse=True)
    best: dict[int, Passage] = {}
    for one in matches:
        passage = passages[one.chunk]
        shown = best.setdefault(one.record, passage)
        # A file's name is printed in any case, so lines that have another of the query's words say more.
        if passage.place and not shown.text and _words_in(passage, scorer) - _words_in(shown, scorer):
            best[one.record] = passage
    ranking.passages = list(best.values())
    ranking.is_weak = closest < _good_closeness(state) and all(one.words < _GOOD_SHARE_OF_WORDS for one in judged)
    return ranking


def _words_in(passage: Passage, scorer: Scorer) -> set[frozenset[str]]:
    terms = passage.terms.split()
    return {group for group in scorer.weights if not group.isdisjoint(terms)}


def _good_closeness(state: IndexState) -> float:
    # The more passages there are, the closer the nearest is by chance.
    return min(0.15 + 0.065 * math.log10(max(state.chunks, 1)), 0.38)


def _fusion() -> fusion.Method:
    if (name := config.fusion()) not in fusion.METHODS:
        raise Unavailable(f"AFTERCHAT_FUSION is {name!r}. Set it to {' or '.join(fusion.METHODS)}, or unset it.")
    return fusion.METHODS[name]


def _begin_meaning(
    query: Query, state: IndexState, within: RecordQuerySet, notices: list[str]
) -> "Future[tuple[Model, nearest.Scan]] | None":
    if not (source := provider.current()):
        notices.append("By words only: search by meaning is off.")
        return None
    if not state.chunks:
        return None
    try:
        with source.using() as model:
            # An endpoint is asked at once, so that one that is down is waited for only once.
            vector = model.query(query.text) if source.is_endpoint else None
    except EmbeddingsUnavailable as error:
        notices.append(f"By words only: {error}.")
        return None
    if not (space := _caught_up(source, model)):
        notices.append("By words only: the store is too busy to begin the index of meaning.")
        return None
    left = 0
    if vectors.may_be_behind(space):
        left = vectors.missing(space).filter(record__in=within.values("pk"))[:_MOST_COUNTED].count()
    if left:
        passages = f"{left:,} or more of the passages" if left == _MOST_COUNTED else f"{left:,} of the passages"
        remedy = "that is being caught up" if source.is_tended else "`afterchat reindex` catches up"
        notices.append(f"Search by meaning is behind: {passages} can only be found by words; {remedy}.")
    scanner = nearest.scanner(space, state)

    def scan() -> "tuple[Model, nearest.Scan]":
        return model, scanner(model.query(query.text) if vector is None else vector, model.bias(query.length))

    return _scanners.submit(scan)


def _caught_up(source: provider.Provider, model: "Model") -> Space | None:
    """Embed a few waiting passages, and give the model's space. A command has no background thread to do that."""
    space = embedding.stored_space(model.key)
    if space and space.dimensions != model.dimensions:
        space = None
    deadline = time.monotonic() + _CATCHING_UP_S
    while vectors.may_be_behind(space):
        is_worth_waiting = False
        with engine.unless_busy(), suppress(EmbeddingsUnavailable), embedding.turn(model.key) as ours:
            space = embedding.space_for(model)
            are_many = vectors.missing(space)[_CAUGHT_UP_IN_A_SEARCH:].exists()
            if ours and not (source.is_tended and are_many):
                embedding.embed_some(model, space, _CAUGHT_UP_IN_A_SEARCH)
            # Another thread is embedding the last few, among which is what the caller has just saved.
            is_worth_waiting = not (ours or are_many)
        if not is_worth_waiting or time.monotonic() > deadline:
            break
        time.sleep(0.01)
    return space
