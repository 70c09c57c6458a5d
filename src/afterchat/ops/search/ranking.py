"""The best records for a query, by words and by meaning."""

from dataclasses import dataclass, field

from afterchat import config
from afterchat.errors import Unavailable
from afterchat.ops.core.access import Rights
from afterchat.ops.search import meaning
from afterchat.search import analysis, blocks, fusion, relevance
from afterchat.search.bm25 import Scorer
from afterchat.search.meaning.embedder import EmbeddingsUnavailable
from afterchat.search.query import Query
from afterchat.search.relevance import Fit
from afterchat.store.index import candidates, vectors, words
from afterchat.store.index.candidates import Passage
from afterchat.store.models import IndexState
from afterchat.store.models.records import RecordQuerySet


@dataclass
class Ranking:
    # The best passage of each record, best first.
    passages: list[Passage] = field(default_factory=list)
    # All the passages that matched, best first.
    matches: list[Passage] = field(default_factory=list)
    # By record.
    fits: dict[int, Fit] = field(default_factory=dict)
    # How many passages there are to choose from.
    among: int = 0
    verdict: relevance.Verdict = "good"
    # None if it went by words only.
    by_meaning: meaning.Meaning | None = None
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
    ranking = Ranking(among=state.chunks)
    scanning = meaning.begin(query, state, within, ranking.notices)
    passages = {one.id: one for one in candidates.passages(words.with_any(scorer, within, wanted)) + in_blocks}
    if may.readable is not None:
        # Otherwise the answer would tell which of the query's words stand in projects that the caller may not read.
        scorer.forget_all_but({term for passage in passages.values() for term in passage.terms.split()})
    shares = {one.id: scorer.share(one.terms, one.length) for one in passages.values()}

    scores: dict[int, float] = {}
    closeness: dict[int, float] = {}
    if scanning and isinstance(failure := scanning.exception(), EmbeddingsUnavailable):
        ranking.notices.append(f"Keyword search only: {failure}.")
    elif scanning:
        model, space, asked, scan = ranking.by_meaning = scanning.result()
        for near in candidates.passages(set(scan.nearest(within, wanted)) - set(passages)):
            passages[near.id] = near
            shares[near.id] = scorer.share(near.terms, near.length)
        chunks, scanned, cosines = scan.judge(list(passages))
        scores = dict(zip(chunks, scanned.tolist(), strict=True))
        closeness = dict(zip(chunks, model.closeness(scan.vector, cosines).tolist(), strict=True))
        if asked.tokens is not None:
            scores = fusion.with_tokens(
                scores, shares, lambda best: model.token_matches(asked, vectors.signs_of(space, best))
            )
    judged = [
        fusion.Candidate(p.id, p.record, shares[p.id], scores.get(p.id), p.language == query.language)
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
    ranking.matches = [passages[one.chunk] for one in matches]
    ranking.fits = {one.record: Fit(shares[one.id], closeness.get(one.id)) for one in best.values()}
    ranking.verdict = relevance.verdict(ranking.fits, len(query.groups), state.chunks)
    return ranking


def _words_in(passage: Passage, scorer: Scorer) -> set[frozenset[str]]:
    terms = passage.terms.split()
    return {group for group in scorer.weights if not group.isdisjoint(terms)}


def _fusion() -> fusion.Method:
    if (name := config.fusion()) not in fusion.METHODS:
        raise Unavailable(f"AFTERCHAT_FUSION is {name!r}. Set it to {' or '.join(fusion.METHODS)}, or unset it.")
    return fusion.METHODS[name]
