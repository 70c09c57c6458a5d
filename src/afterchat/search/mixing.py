"""Where commits go among the records of a search.

Commits far outnumber notes, and must not crowd them out. So they get only a few places, and a record wins a tie. They
also have word statistics of their own, so that the records' order is the same with and without them.
"""

import math
from collections.abc import Sequence

from afterchat.search import relevance
from afterchat.search.relevance import Fit

_SHARE_OF_PLACES = 0.3
_MOST_OF_THE_WORDS = 2 / 3
_BY_WORDS = 0.3
# By so much a commit must fit better than a record to go ahead of it. The best of many is often close by chance, so one
# that neither matches well nor leads the other commits needs twice that.
_LEAD = 0.08
# Without vectors, it needs so many times the record's share of the words.
_TIMES_THE_WORDS = 1.25


def room(limit: int, records: int) -> int:
    """Count the places that commits may have: a few, and all that no record wants."""
    return max(math.ceil(limit * _SHARE_OF_PLACES), limit - records)


def good(commits: Sequence[Fit], words: int, among: int) -> set[int]:
    """Give the positions of the commits that match well, for a query of so many `words` and `among` so many."""
    by_words = {at for at, fit in enumerate(commits) if fit.words >= _MOST_OF_THE_WORDS}
    return by_words.union(relevance.standing_out(dict(enumerate(commits)), words, among))


def places(commits: Sequence[Fit], well: set[int], records: Sequence[Fit | None]) -> list[int]:
    """Count for each commit the records that go ahead of it. One without a fit is there for a surer reason."""
    found = []
    for at, commit in enumerate(commits):
        is_clear = at in well or all(_beats(commit, other, _LEAD) for other in commits[1:])
        lead = _LEAD if is_clear else 2 * _LEAD
        ahead = sum(not (record and _beats(commit, record, lead)) for record in records)
        # Of the poor matches, only the best may take a record's place.
        found.append(ahead if at in well or not at else len(records))
    return found


def _beats(commit: Fit, record: Fit, lead: float) -> bool:
    # A short text with the words in its title scores over 1, and is no better an answer for that.
    its_words, their_words = min(commit.words, 1), min(record.words, 1)
    if commit.closeness is None or record.closeness is None:
        return its_words > _TIMES_THE_WORDS * their_words and (its_words >= _MOST_OF_THE_WORDS or not record.closeness)
    return commit.closeness - record.closeness + _BY_WORDS * (its_words - their_words) > lead
