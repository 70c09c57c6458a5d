"""The best commits for a query, by words and by meaning."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from afterchat.ops.core.access import Rights
from afterchat.ops.indexing import commit_vectors, embedding
from afterchat.ops.search.meaning import Meaning
from afterchat.ops.search.ranking import Ranking
from afterchat.search import analysis, fusion
from afterchat.search import query as queries
from afterchat.search.bm25 import Scorer
from afterchat.search.meaning.embedder import EmbeddingsUnavailable
from afterchat.search.query import Query
from afterchat.search.relevance import Fit
from afterchat.store import engine
from afterchat.store.index.candidates import Passage
from afterchat.store.index.commits import vectors, words
from afterchat.store.models import Commit, CommitIndex
from afterchat.store.prepared import Prepared

# The rarest words propose commits, until they have so many matches between them.
_MOST_MATCHES = 2 * words.COMMON
_READ_FOR_A_PHRASE = 1000
_CAUGHT_UP_IN_A_SEARCH = 8
_index_of = Prepared(lambda project: CommitIndex.objects.filter(project=project))
_all_indexes = Prepared(lambda: CommitIndex.objects.order_by("project"))
_commits = Prepared(lambda ids: Commit.objects.filter(pk__in=ids))


@dataclass
class _Judged:
    commit: Commit
    fit: Fit
    # Its closeness, less what any short text has.
    meaning: float | None


def indexes(may: Rights, project: str | None) -> list[CommitIndex]:
    """Give the index of this project, or of each that the caller may read."""
    return [one for one in (_index_of(project) if project else _all_indexes()) if may.reads(one.project)]


def in_order(ids: list[int]) -> list[Commit]:
    found = {commit.pk: commit for commit in _commits(ids)}
    return [found[pk] for pk in ids if pk in found]


def candidates(
    may: Rights, project: str | None, query: Query, meaning: Meaning | None, most: int
) -> list[tuple[Commit, Fit]]:
    """Find the commits that fit the query best, and say how they fit. The best comes first."""
    return best(indexes(may, project), query, meaning, most)


def best(
    searched: list[CommitIndex], query: Query, meaning: Meaning | None, most: int, since: datetime | None = None
) -> list[tuple[Commit, Fit]]:
    judged = [one for index in searched if index.commits for one in _judge(index, query, meaning, since)]
    if meaning and meaning.query.tokens is not None:
        _match_tokens(judged, meaning)
    fused = fusion.gated(
        [
            fusion.Candidate(
                one.commit.pk, one.commit.pk, one.fit.words, one.meaning, one.commit.language == query.language
            )
            for one in judged
        ]
    )
    closest = max((one.fit.closeness or 0 for one in judged), default=0)
    # Something is always nearest. With no word in common, it must be at least half as close as the best.
    matches = [one for one in judged if one.fit.words or (one.fit.closeness or 0) > max(closest, 0) / 2]
    matches.sort(key=lambda one: (fused[one.commit.pk], one.fit.words, one.commit.committed_at), reverse=True)
    fits = {one.commit: one.fit for one in matches}
    return [(commit, fits[commit]) for commit in without_copies(list(fits))[:most]]


def without_copies(commits: list[Commit]) -> list[Commit]:
    """Keep the latest form of a commit that was rebased or cherry-picked, in the place of the first."""
    kept: dict[object, Commit] = {}
    for commit in commits:
        key = (commit.project, commit.time, commit.author, commit.message, commit.path_count)
        earlier = kept.get(key)
        if earlier and earlier.committed_at == commit.committed_at:
            # A script made both, within a second.
            kept[commit.pk] = commit
        elif not earlier or earlier.committed_at < commit.committed_at:
            kept[key] = commit
    return list(kept.values())


def with_phrases(searched: list[CommitIndex], query: Query, since: datetime | None) -> list[Commit]:
    """Find the newest commits that have the query's phrases word for word."""
    groups = {frozenset([word]) for phrase in query.phrases for word in phrase}
    found = []
    for index in searched:
        for commit in _commits(words.with_all(index.project, groups, since, _READ_FOR_A_PHRASE)):
            terms = words.plain_terms(commit)
            if all(analysis.has_phrase(terms, phrase) for phrase in query.phrases):
                found.append(commit)
    return sorted(found, key=lambda commit: (commit.committed_at, commit.pk), reverse=True)


def on_one_scale(
    searched: list[CommitIndex], query: Query, ranked: Ranking, found: list[tuple[Commit, Fit]]
) -> dict[Passage | Commit, Fit]:
    """Give the fits of the ranked records and of these commits, such that they can be compared."""
    if not found:
        return {one: ranked.fits[one.record] for one in ranked.passages}
    scorer = _shared_scorer(searched, query, ranked.passages)
    fits: dict[Passage | Commit, Fit] = {
        one: Fit(scorer.share(one.terms, one.length), ranked.fits[one.record].closeness) for one in ranked.passages
    }
    for commit, fit in found:
        fits[commit] = Fit(scorer.share(words.plain_terms(commit), commit.length), fit.closeness)
    return fits


def _shared_scorer(searched: list[CommitIndex], query: Query, passages: Sequence[Passage]) -> Scorer:
    """Weigh the query's words over the commits and these passages together, so that their shares can be compared.

    A word that every note has weighs nothing among the notes, and much among commits of which one has it.
    """
    holders: Counter[frozenset[str]] = Counter()
    for index in searched:
        holders.update(words.holders(index.project, query.groups))
    for passage in passages:
        terms = set(passage.terms.split())
        holders.update(group for group in query.groups if not group.isdisjoint(terms))
    frequencies = {term: count for group, count in holders.items() for term in group}
    texts = len(passages) + sum(index.commits for index in searched)
    length = sum(passage.length for passage in passages) + sum(index.words for index in searched)
    return Scorer(query, frequencies, texts, length)


def _judge(index: CommitIndex, query: Query, meaning: Meaning | None, since: datetime | None) -> list[_Judged]:
    scorer, proposed = _by_words(index, _in_its_languages(index, query), since)
    scores: dict[int, float] = {}
    closeness: dict[int, float] = {}
    if meaning:
        scores, closeness = _by_meaning(_caught_up(index, meaning), meaning, query, proposed, since)
    judged = []
    for commit in _commits({*proposed, *scores}):
        if commit.subject:
            fit = Fit(scorer.share(words.plain_terms(commit), commit.length), closeness.get(commit.pk))
            judged.append(_Judged(commit, fit, scores.get(commit.pk)))
    return judged


def _in_its_languages(index: CommitIndex, query: Query) -> Query:
    """Add the stems that the commits' languages make of the query's words. The records may have other languages."""
    others = queries.parse(query.text, index.languages).groups
    groups = [group.union(*(other for other in others if not other.isdisjoint(group))) for group in query.groups]
    return replace(query, groups=list(dict.fromkeys(groups)))


def _by_words(index: CommitIndex, query: Query, since: datetime | None) -> tuple[Scorer, set[int]]:
    holders = words.holders(index.project, query.groups)
    frequencies = {term: count for group, count in holders.items() for term in group}
    scorer = Scorer(query, frequencies, index.commits, index.words)
    rarest = {}
    matches = 0
    for group in sorted(scorer.weights, key=scorer.holders):
        matches += scorer.holders(group)
        if scorer.holders(group) < words.COMMON and matches <= _MOST_MATCHES:
            rarest[group] = scorer.weights[group]
    proposed = set(words.with_any(index.project, rarest, since, fusion.POOL))
    if len(rarest) < len(scorer.weights):
        proposed.update(words.with_all(index.project, scorer.weights, since, fusion.POOL))
    if not proposed and scorer.weights:
        # Its words are all common, and no commit has them all.
        proposed.update(words.with_all(index.project, [min(scorer.weights, key=scorer.holders)], since, fusion.POOL))
    return scorer, proposed


def _by_meaning(
    index: CommitIndex, meaning: Meaning, query: Query, proposed: Collection[int], since: datetime | None
) -> tuple[dict[int, float], dict[int, float]]:
    """Give the score and the closeness of the nearest commits, and of those that words have proposed."""
    from afterchat.search.meaning.matrix import best_first

    matrix = vectors.matrix(index, meaning.space)
    vector = meaning.query.vector
    scores = matrix.scan(vector - meaning.model.bias(query.length))
    if since:
        recent = Commit.objects.filter(project=index.project, committed_at__gte=since, time__gte=since)
        allowed = matrix.rows_of(recent.values_list("pk", flat=True), matrix.size)
        nearest = allowed[best_first(scores[allowed], fusion.POOL)]
    else:
        nearest = best_first(scores, fusion.POOL)
    rows = matrix.rows_of({*proposed, *matrix.chunks_at(nearest)}, matrix.size)
    ids = matrix.chunks_at(rows)
    closeness = meaning.model.closeness(vector, matrix.scan(vector, rows))
    return dict(zip(ids, scores[rows].tolist(), strict=True)), dict(zip(ids, closeness.tolist(), strict=True))


def _match_tokens(judged: list[_Judged], meaning: Meaning) -> None:
    scores = {one.commit.pk: one.meaning for one in judged if one.meaning is not None}
    shares = {one.commit.pk: one.fit.words for one in judged}

    def match(best: set[int]) -> dict[int, float]:
        return meaning.model.token_matches(meaning.query, vectors.signs_of(meaning.space, best))

    scores = fusion.with_tokens(scores, shares, match)
    for one in judged:
        one.meaning = scores.get(one.commit.pk)


def _caught_up(index: CommitIndex, meaning: Meaning) -> CommitIndex:
    """Embed the commits that were just made. Many are left to the background, or to `reindex`."""
    if not vectors.may_be_behind(index, meaning.space):
        return index
    if vectors.missing(index.project, meaning.space)[_CAUGHT_UP_IN_A_SEARCH:].exists():
        return index
    with engine.unless_busy(), suppress(EmbeddingsUnavailable), embedding.turn(meaning.model.key) as ours:
        if ours:
            commit_vectors.embed_some(meaning.model, meaning.space, index.project, _CAUGHT_UP_IN_A_SEARCH)
            index.refresh_from_db()
    return index
