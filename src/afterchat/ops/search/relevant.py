"""What is worth saying unasked about a text, such as a chat's goal or a task. Usually it is nothing."""

from datetime import datetime
from typing import NamedTuple

from afterchat.domain import commits as messages
from afterchat.domain import limits
from afterchat.ops.core import filters
from afterchat.ops.core.access import Rights
from afterchat.ops.records import newer
from afterchat.ops.records.compared import DECIDING_KINDS
from afterchat.ops.search import commits, ranking
from afterchat.search import fusion, questions, relevance
from afterchat.search import query as queries
from afterchat.search.bm25 import Scorer
from afterchat.store.index import candidates, words
from afterchat.store.index.candidates import Passage
from afterchat.store.models import Commit, Record

# Fewer state no goal: "continue", "commit this".
_FEWEST_WORDS = 2
# A commit with no body and a shorter subject, such as "Update the README", gives no reason for anything.
_TELLING_SUBJECT_WORDS = 12
# An imported decision that does not hold is a plain note with such a title. It answers "why not?".
_NOT_IN_FORCE = ("Rejected: ", "Deprecated: ", "Superseded: ", "Proposed: ")


class RelevantCommit(NamedTuple):
    short_hash: str
    subject: str
    body: str
    time: datetime


def to(may: Rights, project: str | None, text: str, *, but: int | None = None) -> list[Passage | RelevantCommit]:
    """Find the few tasks, notes and commits that are about the text, best first. `but` is a record to leave out.

    A record comes as its passage that fits best. It may be closed or replaced.
    """
    within = filters.searched(may, project, types=("task", "note"))
    state = words.state()
    query = queries.parse(text[: limits.RECALL_QUERY_CHARS], state.languages)
    subject = questions.subject(query)
    is_short = len(query.groups) < _FEWEST_WORDS
    if is_short and not subject:
        return []
    frequencies = words.frequencies(query.terms, state)
    scorer = Scorer(query, frequencies, state.chunks, state.words)
    ranked = ranking.rank(may, query, scorer, state, within, relevance.COMPARED + 1, [])
    ranked.passages = [one for one in ranked.passages if one.record != but]
    answers = []
    if subject:
        unjudged = [one for one in ranked.passages if is_short or ranked.fits[one.record].closeness is None]
        answers = _answering(may, subject, Scorer(subject, frequencies, state.chunks, state.words), unjudged)
    if is_short:
        return _newer_decisions_first(may, [*answers])
    indexes = commits.indexes(may, project)
    among = sum(index.commits for index in indexes)
    best = commits.best(indexes, query, ranked.by_meaning, fusion.POOL)
    telling = [(commit, fit) for commit, fit in best if _gives_a_reason(commit)][: relevance.COMPARED]
    fits = commits.on_one_scale(indexes, query, ranked, telling)
    deciding = newer.deciding([one.record for one in ranked.passages[: relevance.COMPARED]])
    rules = {one for one in ranked.passages if one.record in deciding}
    found = relevance.standing_out(fits, len(query.groups), state.chunks + among, rules)
    found = [*answers, *(one for one in found if one not in answers)][: relevance.MOST]
    return _newer_decisions_first(may, [one if isinstance(one, Passage) else _told(one, among) for one in found])


def _answering(may: Rights, subject: queries.Query, scorer: Scorer, passages: list[Passage]) -> list[Passage]:
    """Find the decisions that a question is about. It has too few words for any to stand out without a vector."""
    if may.readable is not None:
        # As in the ranking: the answer must not tell which words stand in other projects.
        scorer.forget_all_but({term for passage in passages for term in passage.terms.split()})
    notes = Record.objects.filter(pk__in=[one.record for one in passages], type="note")
    deciding = {
        pk
        for pk, kind, title in notes.values_list("pk", "kind", "title")
        if kind in DECIDING_KINDS or title.startswith(_NOT_IN_FORCE)
    }
    passages = [one for one in passages if one.record in deciding]
    judged = [(one.title, scorer.share(one.terms, one.length)) for one in passages]
    return [passages[place] for place in questions.answering(subject, judged)]


def _gives_a_reason(commit: Commit) -> bool:
    return bool(messages.without_signatures(commit.body)) or len(commit.subject.split()) >= _TELLING_SUBJECT_WORDS


def _told(commit: Commit, among: int) -> RelevantCommit:
    body = messages.without_signatures(commit.body)
    return RelevantCommit(messages.short(commit.hash, among), commit.subject, body, commit.time)


def _newer_decisions_first(may: Rights, found: list[Passage | RelevantCommit]) -> list[Passage | RelevantCommit]:
    """Lead with what may have overruled a decision, since the model would otherwise follow the old one."""
    outdated = newer.decisions(may, [one.record for one in found if isinstance(one, Passage)])
    result: list[Passage | RelevantCommit] = []
    for one in found:
        if isinstance(one, Passage):
            *later, _ = newer.first([one.record], outdated, filters.searched(may, None))
            result += filter(None, (candidates.first_passage(Record(pk=pk)) for pk in later))
        result.append(one)
    return result
