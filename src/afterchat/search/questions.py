"""Which decision answers a short question, by words alone. A new store has no vectors until the model is there."""

import re
from dataclasses import replace

from afterchat.search import languages
from afterchat.search import query as queries
from afterchat.search.query import Query

_QUESTION = re.compile(r"[?？]|^\W*(?:why|what|which|how|remind me|explain)\b|\b(?:tell me|know) why\b", re.I)
# "Can you …?" is a request or small talk, unless it asks about the project.
_TO_THE_MODEL = re.compile(r"\byour?\b", re.I)
_OF_US = re.compile(r"\b(?:we|our|why|deci[ds]\w+)\b", re.I)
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
# If more fit about as well, the words are everyday ones and point to none of them.
_MOST = 3


def subject(query: Query) -> Query | None:
    """Give the words that a question is about. It is None for any other text."""
    if not _QUESTION.search(query.text) or (_TO_THE_MODEL.search(query.text) and not _OF_US.search(query.text)):
        return None
    # A query keeps its stop words if it has no others.
    asking = queries.parse(_ASKING, ()).terms.union(languages.STOP_WORDS.get(query.language, ()))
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
    least = _OF_THE_BEST * max(scores.values(), default=0)
    best = sorted((place for place in scores if scores[place] >= least), key=scores.__getitem__, reverse=True)
    return best if len(best) <= _MOST else []
