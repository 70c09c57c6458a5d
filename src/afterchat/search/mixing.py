"""Where commits go among the records of a search. docs/commits.md gives the reasons."""

import math
from collections.abc import Sequence

from afterchat.search import relevance
from afterchat.search.relevance import Fit

_SHARE_OF_PLACES = 0.3
# Among thousands of commits, some have a good part of any query's words by chance.
_GOOD_SHARE_OF_WORDS = 0.6
_WEIGHT_OF_WORDS = 0.3
# By so much a commit must fit better than a record to go ahead of it: with meaning, and by words alone.
_LEAD, _LEAD_IN_WORDS = 0.08, 0.2


def room(limit: int, records: int) -> int:
    """Count the places that commits may have: a few, and all that no record wants."""
    return max(math.ceil(limit * _SHARE_OF_PLACES), limit - records)


def good(commits: Sequence[Fit]) -> set[int]:
    """Give the positions of the commits that match well."""
    by_words = {at for at, fit in enumerate(commits) if fit.words >= _GOOD_SHARE_OF_WORDS}
    return by_words.union(relevance.standing_out(dict(enumerate(commits))))


def place(commit: Fit, records: Sequence[Fit | None], *, is_good: bool) -> int:
    """Count the records that go ahead of a commit. One without a fit is there for a surer reason, and always does."""
    ahead = sum(not (record and _beats(commit, record)) for record in records)
    # A poor match takes no record's place, unless the records are all poorer still.
    return ahead if is_good or not ahead else len(records)


def _beats(commit: Fit, record: Fit) -> bool:
    # A short text with the words in its title scores over 1, and is no better an answer for that.
    in_words = min(commit.words, 1) - min(record.words, 1)
    if commit.closeness is None or record.closeness is None:
        return in_words > _LEAD_IN_WORDS
    return commit.closeness - record.closeness + _WEIGHT_OF_WORDS * in_words > _LEAD
