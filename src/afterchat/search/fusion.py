"""One ranking from two: by words (BM25) and by meaning (the cosine of embeddings).

The database proposes passages by words, and a scan of the vectors by meaning. Both sides then score every proposed
passage here, so that SQLite and PostgreSQL rank alike. Each side's scores are spread from 0 to 1, and a record takes
its best passage's score on each side. The more of the query the best passage has, the more words count in the mix:
words that match by chance cannot sink a paraphrase, and real matches lead.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev

POOL = 100
MOST_BY_WORDS = 2 / 3
# Words begin to count where the best passage has this share of the query, and count in full at twice that.
GATE = 0.25
# The most of a query that a passage in another language is supposed to have, had it been in the same.
SUPPOSED = 2 / 3
_RRF_K = 60
# So many of the best passages by meaning, and by words, are matched token by token, for at most this weight.
_MATCHED_BY_MEANING, _MATCHED_BY_WORDS = 24, 8
_BY_TOKENS = 1 / 2


@dataclass
class Candidate:
    """A passage that either side proposed, with both sides' opinions of it."""

    chunk: int
    record: int
    # Its BM25 score as a share of the query's weight.
    words: float
    # None while it has no vector.
    meaning: float | None
    same_language: bool


def with_tokens(
    meaning: Mapping[int, float], words: Mapping[int, float], match: Callable[[set[int]], Mapping[int, float]]
) -> dict[int, float]:
    """Mix into the scores of meaning how well the best passages match token by token, which `match` tells.

    Tokens do for a paraphrase what words do for other queries, so they count only as far as words do not.
    """
    mixed = dict(meaning)
    if not (weight := _BY_TOKENS * (1 - _trust_in_words(max(words.values(), default=0)))):
        return mixed
    by_meaning = sorted(meaning, key=meaning.__getitem__, reverse=True)[:_MATCHED_BY_MEANING]
    by_words = sorted(meaning, key=words.__getitem__, reverse=True)[:_MATCHED_BY_WORDS]
    matches = match({*by_meaning, *by_words})
    if len(matches) < 2 or not (spread := pstdev(matches.values())):
        return mixed
    # The matches are first put on the scores' scale.
    scores = [meaning[chunk] for chunk in matches]
    scale = pstdev(scores) / spread
    shift = fmean(scores) - scale * fmean(matches.values())
    for chunk, matched in matches.items():
        mixed[chunk] += weight * (scale * matched + shift - meaning[chunk])
    return mixed


def _trust_in_words(coverage: float) -> float:
    """From 0 to 1, by the share of the query that the best passage has."""
    return min(max(coverage / GATE - 1, 0), 1)


def gated(candidates: Sequence[Candidate]) -> dict[int, float]:
    """Each record's score. With a fixed weight, a few chance words would sink the answer to a paraphrased question."""
    words = _spread({one.chunk: one.words for one in candidates})
    meaning = _spread({one.chunk: one.meaning for one in candidates if one.meaning is not None})
    coverage = max((one.words for one in candidates), default=0)
    weight = MOST_BY_WORDS * _trust_in_words(coverage)
    best: dict[int, tuple[float, float]] = {}
    for one in candidates:
        # A side that cannot judge a passage, which has no vector yet or is in another language, follows the other.
        by_meaning = meaning.get(one.chunk, words[one.chunk])
        by_words = words[one.chunk]
        if not one.same_language:
            by_words = max(by_words, by_meaning * SUPPOSED / max(coverage, SUPPOSED))
        # Each side takes the record's best passage, and they need not agree on which that is.
        so_far = best.get(one.record, (0, 0))
        best[one.record] = max(so_far[0], by_meaning), max(so_far[1], by_words)
    return {record: (1 - weight) * by_meaning + weight * by_words for record, (by_meaning, by_words) in best.items()}


def reciprocal_ranks(candidates: Sequence[Candidate]) -> dict[int, float]:
    by_words = {one.chunk: one.words for one in candidates if one.words}
    by_meaning = {one.chunk: one.meaning for one in candidates if one.meaning is not None}
    scores = {one.record: 0.0 for one in candidates}
    record_of = {one.chunk: one.record for one in candidates}
    for side in (by_words, by_meaning):
        records = dict.fromkeys(record_of[chunk] for chunk in sorted(side, key=side.__getitem__, reverse=True)[:POOL])
        for rank, record in enumerate(records, 1):
            scores[record] += 1 / (_RRF_K + rank)
    return scores


def _spread(scores: Mapping[int, float]) -> dict[int, float]:
    """Scale the scores, from 1 for the best down to 0 for the last of the pool."""
    pool = sorted(scores.values(), reverse=True)[:POOL] or [0]
    high, low = pool[0], pool[-1]
    if high == low:
        return {chunk: 1.0 if score == high and high > 0 else 0.0 for chunk, score in scores.items()}
    return {chunk: max(score - low, 0) / (high - low) for chunk, score in scores.items()}


Method = Callable[[Sequence[Candidate]], dict[int, float]]
METHODS: dict[str, Method] = {"gated": gated, "rrf": reciprocal_ranks}
