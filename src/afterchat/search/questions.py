"""Which note answers a short question, judged by words alone. A new store has no vectors until the model is there."""

import re
from dataclasses import replace

from afterchat.search import query as queries
from afterchat.search.query import Query

_QUESTION = re.compile(r"[?？]|^\W*(?:why|what|which|how|remind me|explain)\b|\b(?:tell me|know) why\b", re.I)
# They say that a decision is asked for, and not which one.
_ASKING = (
    "decide decided decision choose chose chosen choice pick picked select settle agree agreed go went use using adopt "
    "reason rationale remind explain tell know remember instead rather still ever originally earlier old previous back "
    "project repo repository team adr"
)
# The shares of the question's words that a note needs, with and without one of them in its title.
_WITH_THE_TITLE, _WITHOUT = 1 / 3, 2 / 3
# Beside the best, one that fits less well than this is only on a neighbouring subject.
_OF_THE_BEST = 0.8
_MOST = 2


def subject(query: Query) -> Query | None:
    """Give the words that a question is about. It is None for any other text."""
    if not _QUESTION.search(query.text):
        return None
    asking = queries.parse(_ASKING, ()).terms
    groups = [group for group in query.groups if group.isdisjoint(asking)]
    return replace(query, groups=groups) if groups else None


def answering(about: Query, titles_and_shares: list[tuple[str, float]]) -> list[int]:
    """Give the places in the list of those that answer it, best first."""
    scores = {}
    for place, (title, share) in enumerate(titles_and_shares):
        is_named = not about.terms.isdisjoint(queries.parse(title, [about.language] if about.language else ()).terms)
        needed = _WITH_THE_TITLE if is_named else _WITHOUT
        if share >= needed:
            scores[place] = share / needed
    best = sorted(scores, key=scores.__getitem__, reverse=True)[:_MOST]
    return [place for place in best if scores[place] >= _OF_THE_BEST * scores[best[0]]]
